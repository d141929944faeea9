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

/* A container need not have an id for a name: containerd's own client makes /default/redis. */
static bool is_container(const struct hybrid *hybrid, const struct cgroup_directory *directory)
{
    enum cgroup_kind kind = directory->layout.kind;
    AUTO_BUF path = {0};

    if (directory->glob || kind != CGROUP_PLAIN)
        return directory->glob || (kind != CGROUP_UNIT && kind != CGROUP_POD);
    buf_printf(&path, "%s%s", hybrid->unused.path, directory->path);
    return occupant_of(hybrid->options->procfs, buf_string(&path), false).kind != OCCUPANT_UNSEEN;
}

/* A runtime makes a container's cgroups one after the other, so it counts only if it is missing twice. */
static void visit(void *context, const struct cgroup_directory *directory)
{
    struct hybrid *hybrid = context;

    if (!hybrid->is_watching || hierarchy_cgroup_id(hybrid->used, directory->path) != 0 ||
        !is_container(hybrid, directory))
        return;
    if (hybrid->missing_id == 0 || directory->id < hybrid->missing_id)
        hybrid->missing_id = directory->id;
    if (directory->id != hybrid->suspect_id)
        return;
    log_warn(hybrid->used->v1 ? "some containers exist only in the cgroup v2 tree, so they are not told apart; set "
                                "--cgroup.hierarchy=v2"
                              : "some containers exist only in the cgroup v1 tree, so they are not told apart; set "
                                "--cgroup.hierarchy=v1",
             "example", directory->path);
    hybrid->is_watching = false;
}

static void walk_unused(void *job)
{
    struct hybrid *hybrid = job;

    hybrid->missing_id = 0;
    cgroup_walk(hybrid->unused.path, hybrid->options, visit, hybrid);
    hybrid->suspect_id = hybrid->missing_id;
}

void hybrid_open(struct hybrid *hybrid, const struct options *options, const struct hierarchy *used)
{
    *hybrid = (struct hybrid){.delay_ns = AFTER_CHANGE_NS, .options = options, .used = used};
    hybrid->is_watching = hierarchy_find_version(options, !used->v1, &hybrid->unused);
    if (hybrid->is_watching)
        source_open(&hybrid->source, "cgroup_tree", walk_unused, hybrid);
}

void hybrid_close(struct hybrid *hybrid)
{
    source_close(&hybrid->source);
}

void hybrid_check(struct hybrid *hybrid, bool has_changed)
{
    uint64_t now_ns = clock_now_ns();

    hybrid->has_changed |= has_changed;
    if (has_changed)
        hybrid->due_ns = MIN(hybrid->due_ns, now_ns + hybrid->delay_ns);
    if (source_is_free(&hybrid->source) && hybrid->is_watching && now_ns >= hybrid->due_ns) {
        hybrid->due_ns = now_ns + PERIOD_NS;
        hybrid->delay_ns = hybrid->has_changed ? MIN(2 * hybrid->delay_ns, PERIOD_NS) : AFTER_CHANGE_NS;
        hybrid->has_changed = false;
        source_start(&hybrid->source);
    }
    if (source_finish(&hybrid->source) && hybrid->suspect_id != 0)
        hybrid->due_ns = now_ns;
}
