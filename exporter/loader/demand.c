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

static bool is_named(const void *named, uint64_t id)
{
    return known_cgroups_find(named, id) != NULL;
}

static void read_total(const void *context, struct name_read *read)
{
    const struct demand_reader *reader = context;
    const struct known_cgroups named = {(struct known_cgroup *)reader->named.data,
                                        reader->named.len / sizeof(struct known_cgroup)};
    const struct thread_times times = {reader->tree->options->procfs, is_named, &named};
    AUTO_BUF directory = {0};

    /* The cgroup's own total includes the names below it. On v1 it is missing unless cpuacct is in the same tree. */
    read->demand.total_ns = read->has_children ? 0 : hierarchy_demand_ns(&reader->tree->hierarchy, read->path);
    read->demand.is_of_threads = read->demand.total_ns == 0;
    if (read->demand.is_of_threads) {
        buf_printf(&directory, "%s%s", reader->tree->hierarchy.path, read->path);
        read->demand.total_ns = thread_times_ns(&times, buf_string(&directory));
    }
    read->demand.read_ns = clock_now_ns();
}

static bool is_fresh(const struct cgroup_name *name, uint64_t now_ns)
{
    return now_ns - name->since_ns < FRESH_NS;
}

static void take_total(struct cgroup_name *name, const struct name_read *read)
{
    struct demand *demand = &name->demand;

    /* Skip a name that has got a slot since. A late reading is collected only when slots next run short, and may be old
     * by then. */
    if (name->slot != SLOT_UNKNOWN || clock_now_ns() - read->demand.read_ns > FRESH_NS)
        return;
    if (read->demand.is_of_threads != demand->is_of_threads)
        demand->read_ns = 0;
    demand->is_of_threads = read->demand.is_of_threads;
    /* A new cgroup's total was 0 at about the walk before the one that found it. Its threads may be older. */
    if (is_fresh(name, read->demand.read_ns) && !demand->is_of_threads && demand->total_ns == 0 &&
        demand->read_ns == 0 && name->life.born_ns == 0)
        demand->read_ns = name->since_ns - NS_PER_SECOND / 2;
    demand_update(demand, read->demand.total_ns, read->demand.read_ns);
}

void demand_reader_open(struct demand_reader *reader, const struct cgroup_tree *tree)
{
    reader->tree = tree;
    name_reads_open(&reader->reads, "cgroup_times", read_total, reader);
}

void demand_reader_close(struct demand_reader *reader)
{
    name_reads_close(&reader->reads);
    buf_free(&reader->named);
}

void demand_read_newcomers(struct demand_reader *reader, const struct cgroup_names *names,
                           struct cgroup_name **newcomers, size_t n)
{
    const struct known_cgroups *known = &reader->tree->known;
    uint64_t now_ns = clock_now_ns(), period_ns = n * NS_PER_SECOND / DEMAND_READS_PER_SECOND;
    bool asks = source_is_free(&reader->reads.source);

    for (size_t i = 0; i < n; i++) {
        struct demand *demand = &newcomers[i]->demand;

        if (newcomers[i]->is_needed)
            *demand = (struct demand){0};
        else if (asks && (is_fresh(newcomers[i], now_ns) ||
                          now_ns - demand->read_ns >= period_ns * (demand->is_of_threads ? THREADS_COST : 1)))
            name_reads_add(&reader->reads, newcomers[i]);
    }
    if (asks)
        reader->named.len = 0;
    for (size_t i = 0; asks && i < known->n; i++)
        if (known->items[i].name)
            buf_put(&reader->named, &(struct known_cgroup){known->items[i].id}, sizeof(struct known_cgroup));
    name_reads_run(&reader->reads, names, take_total);
}
