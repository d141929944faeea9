/* SPDX-License-Identifier: MIT */
#include "exporter/base/util.h"
#include "exporter/cgroup/walk.h"
#include "tests/unit/folders.h"

static void list_path(void *list, const struct cgroup_directory *directory)
{
    buf_printf(list, "%s ", directory->path);
}

static void a_walk_to_some_paths_visits_them_and_what_is_above_them_once(void **state)
{
    static const char *const folders[] = {"a", "a/c", "a/c/d", "a/e", "a-b", "ab", "f"};
    static const char route[] = "/a/c/d\0/a-b\0/gone/x\0/a\0/\0\0/ab\0/a/c/d";
    const struct options options = {.cgroup_depth = 8};
    char root[] = "/tmp/sched_exporter-walk-XXXXXX";
    AUTO_BUF paths = {0};
    AUTO_BUF visited = {0};

    folders_make(root, folders, ARRAY_SIZE(folders));
    buf_put(&paths, route, sizeof(route));

    int r = cgroup_walk_to(root, &options, &paths, list_path, &visited);
    folders_remove(root, folders, ARRAY_SIZE(folders));
    assert_int_equal(r, 0);
    assert_string_equal(buf_string(&visited), "/ /a /a/c /a/c/d /a-b /ab ");
}

RUN_TESTS(CASE(a_walk_to_some_paths_visits_them_and_what_is_above_them_once))
