/* SPDX-License-Identifier: MIT */
#include "exporter/loader/demand.h"

#include <sys/param.h>

#include "exporter/base/clock.h"
#include "exporter/base/util.h"
#include "exporter/cgroup/thread_times.h"
#include "metrics/buf.h"

#define DEMAND_WINDOW_NS (16 * NS_PER_SECOND)
#define DEMAND_READS_PER_SECOND 128 /* of files, for established names that have no slot */
#define THREADS_COST 4              /* a sum over threads counts as this many reads */
#define FRESH_NS (10 * NS_PER_SECOND)

void demand_update(struct demand *demand, uint64_t total_ns, uint64_t now_ns)
{
    uint64_t span_ns = now_ns - demand->read_ns;

    if (demand->read_ns != 0 && total_ns >= demand->total_ns && span_ns > 0) {
        double rate = (double)(total_ns - demand->total_ns) / (double)span_ns * NS_PER_SECOND;
        double weight = rate > (double)demand->per_second_ns ? 1 : MIN((double)span_ns / DEMAND_WINDOW_NS, 1);

        demand->per_second_ns = (uint64_t)(weight * rate + (1 - weight) * (double)demand->per_second_ns);
    }
    demand->total_ns = total_ns;
    demand->read_ns = now_ns;
}

static bool is_named(const void *tree, uint64_t id)
{
    return cgroup_tree_name(tree, id) != NULL;
}

static uint64_t read_threads(const struct cgroup_tree *tree, const char *path)
{
    const struct thread_times times = {tree->namer.options->procfs, is_named, tree};
    AUTO_BUF directory = {0};

    buf_printf(&directory, "%s%s", tree->hierarchy.path, path);
    return thread_times_ns(&times, buf_string(&directory));
}

/* `period_ns` is for a name that is not fresh. */
static void read_newcomer(const struct cgroup_tree *tree, struct cgroup_name *name, uint64_t period_ns, uint64_t now_ns)
{
    const char *path = name->identity->fields[FIELD_PATH];
    struct demand *demand = &name->demand;
    bool is_fresh = now_ns - name->since_ns < FRESH_NS;

    if (!is_fresh && now_ns - demand->read_ns < period_ns * (demand->is_of_threads ? THREADS_COST : 1))
        return;

    /* The cgroup's own total includes the names below it. On v1 it is missing unless cpuacct is in the same tree. */
    uint64_t total_ns = name->has_children ? 0 : hierarchy_demand_ns(&tree->hierarchy, path);
    bool is_of_threads = total_ns == 0;
    if (is_of_threads != demand->is_of_threads)
        demand->read_ns = 0;
    demand->is_of_threads = is_of_threads;
    /* A new cgroup's total was 0 at about the walk before the one that found it. Its threads may be older. */
    if (is_fresh && !is_of_threads && demand->total_ns == 0 && demand->read_ns == 0 && name->life.born_ns == 0)
        demand->read_ns = name->since_ns - NS_PER_SECOND / 2;
    demand_update(demand, is_of_threads ? read_threads(tree, path) : total_ns, now_ns);
}

void demand_read_newcomers(const struct cgroup_tree *tree, struct cgroup_name **newcomers, size_t n, uint64_t now_ns)
{
    for (size_t i = 0; i < n; i++) {
        if (newcomers[i]->is_needed)
            newcomers[i]->demand = (struct demand){0};
        else
            read_newcomer(tree, newcomers[i], n * NS_PER_SECOND / DEMAND_READS_PER_SECOND, now_ns);
    }
}
