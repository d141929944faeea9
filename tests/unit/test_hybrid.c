/* SPDX-License-Identifier: MIT */
#include "exporter/base/clock.h"
#include "exporter/base/util.h"
#include "exporter/cgroup/hybrid.h"
#include "tests/unit/folders.h"

static void walk_now(struct hybrid *hybrid)
{
    hybrid->due_ns = 0;
    hybrid_check(hybrid, false);
}

static void check_next_walk_after_a_change(struct hybrid *hybrid, uint64_t seconds)
{
    uint64_t before_ns = clock_now_ns();

    walk_now(hybrid);
    hybrid_check(hybrid, true);
    assert_in_range(hybrid->due_ns - seconds * NS_PER_SECOND, before_ns, clock_now_ns());
}

TEST(walks_grow_rare_while_cgroups_keep_coming_and_are_prompt_after_a_pause)
{
    static const uint64_t seconds[] = {2, 4, 8, 16, 30, 30};
    static const struct hierarchy v2;
    /* The last one marks a v1 tree. */
    static const char *const folders[] = {"fs", "fs/cgroup", "fs/cgroup/cpu", "fs/cgroup/cpu/cpu.shares"};
    char sysfs[] = "/tmp/sched_exporter-hybrid-XXXXXX";
    const struct options options = {.sysfs = sysfs, .rootfs = "/"};
    struct hybrid hybrid;

    folders_make(sysfs, folders, ARRAY_SIZE(folders));
    hybrid_open(&hybrid, &options, &v2);
    folders_remove(sysfs, folders, ARRAY_SIZE(folders));
    for (size_t i = 0; i < ARRAY_SIZE(seconds); i++)
        check_next_walk_after_a_change(&hybrid, seconds[i]);
    walk_now(&hybrid);
    check_next_walk_after_a_change(&hybrid, 2);
    hybrid_close(&hybrid);
}

RUN_TESTS(CASE(walks_grow_rare_while_cgroups_keep_coming_and_are_prompt_after_a_pause))
