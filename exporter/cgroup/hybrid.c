/* SPDX-License-Identifier: MIT */
#include "exporter/cgroup/hybrid.h"

#include <sys/param.h>

#include "exporter/base/clock.h"
#include "exporter/base/log.h"
#include "exporter/base/util.h"
#include "exporter/cgroup/occupant.h"
#include "exporter/cgroup/walk.h"
#include "metrics/buf.h"

#define AFTER_CHANGE_NS (2 * NS_PER_SECOND)
#define PERIOD_NS (30 * NS_PER_SECOND)

struct check {
    struct hybrid *hybrid;
    const struct hierarchy *used;
    const char *procfs;
    uint64_t missing_id;
};

void hybrid_open(struct hybrid *hybrid, const struct options *options, const struct hierarchy *used)
{
    hybrid->is_watching = hierarchy_find_version(options, !used->v1, &hybrid->unused);
}

/* A container need not have an id for a name: containerd's own client makes /default/redis. */
static bool is_container(const struct check *check, const struct cgroup_folder *directory)
{
    enum cgroup_kind kind = directory->layout.kind;
    AUTO_BUF path = {0};

    if (directory->glob || kind != CGROUP_PLAIN)
        return directory->glob || (kind != CGROUP_UNIT && kind != CGROUP_POD);
    buf_printf(&path, "%s%s", check->hybrid->unused.path, directory->path);
    return occupant_of(check->procfs, buf_string(&path), false).kind != OCCUPANT_UNSEEN;
}

/* A runtime makes a container's cgroups one after the other, so it counts only if it is missing twice. */
static void visit(void *context, const struct cgroup_folder *directory)
{
    struct check *check = context;
    struct hybrid *hybrid = check->hybrid;

    if (!hybrid->is_watching || hierarchy_cgroup_id(check->used, directory->path) != 0 ||
        !is_container(check, directory))
        return;
    if (check->missing_id == 0 || directory->id < check->missing_id)
        check->missing_id = directory->id;
    if (directory->id != hybrid->suspect_id)
        return;
    log_warn(check->used->v1 ? "some containers exist only in the cgroup v2 tree, so they are not told apart; set "
                               "--cgroup.hierarchy=v2"
                             : "some containers exist only in the cgroup v1 tree, so they are not told apart; set "
                               "--cgroup.hierarchy=v1",
             "example", directory->path);
    hybrid->is_watching = false;
}

void hybrid_check(struct hybrid *hybrid, const struct options *options, const struct hierarchy *used, bool has_changed,
                  uint64_t now_ns)
{
    struct check check = {hybrid, used, options->procfs};

    if (has_changed)
        hybrid->due_ns = MIN(hybrid->due_ns, now_ns + AFTER_CHANGE_NS);
    if (!hybrid->is_watching || now_ns < hybrid->due_ns)
        return;
    cgroup_walk(hybrid->unused.path, options, visit, &check);
    hybrid->suspect_id = check.missing_id;
    hybrid->due_ns = now_ns + (check.missing_id ? 0 : PERIOD_NS);
}
