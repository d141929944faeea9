/* SPDX-License-Identifier: MIT */
#include "bpf/softirq.skel.h"
#include "exporter/base/util.h"
#include "exporter/loader/collector.h"
#include "exporter/loader/rows.h"
#include "exporter/loader/softirq_name.h"

static const struct metric runs = {METRIC_COUNTER, "sched_softirqs_total", "Runs of a softirq handler."};
static const struct metric duration = {METRIC_HISTOGRAM, "sched_softirq_duration_seconds",
                                       "Time from a softirq handler's entry to its exit."};
static const struct metric cpu_time = {METRIC_COUNTER, "sched_cpu_softirq_seconds_total",
                                       "Time in softirq handlers, by CPU."};

_Static_assert(N_SOFTIRQS <= PLAIN_EVENTS, "each vector has an event");

static int start(struct collector *collector, const struct kernel *kernel)
{
    struct softirq_bpf *bpf = OBJECT_OPEN(&collector->object, softirq_bpf, kernel, &collector->error);

    if (!bpf)
        return -EINVAL;

    const struct object_spec spec = {
        .drop_reasons = 1 << DROP_CLOCK_BACKWARDS | 1 << DROP_UNPAIRED,
        .maps = (const struct map_spec[]){{bpf->maps.interrupts, kernel->n_rows}, {0}},
    };
    int r = object_start(&collector->object, kernel, &spec, &collector->health, &collector->error);

    if (r == 0)
        resource_provide(collector, RESOURCE_INTERRUPT_TIME, bpf_map__fd(bpf->maps.interrupts));
    return r;
}

static int collect(struct collector *collector, struct snapshot *snapshot)
{
    struct object *object = &collector->object;
    const struct plain_cpu *cpus = object->rows;
    wide_t *by_cpu_ns = rows_new_by_cpu(object, snapshot);

    for (size_t i = 0; i < N_SOFTIRQS; i++) {
        const struct labels *vector = snapshot_label(snapshot, NULL, "vector", softirq_name(i));

        snapshot_add(snapshot, &runs, vector, rows_sum(object, &cpus->events[i].count));
        rows_add_histogram(object, &cpus->events[i].duration, snapshot_family(snapshot, &duration), vector, by_cpu_ns);
    }
    rows_add_by_cpu(object, snapshot_family(snapshot, &cpu_time), by_cpu_ns);
    return 0;
}

const struct collector_type softirq_collector = {
    .name = "softirq",
    .help = "Softirq counts and durations",
    .on_by_default = true,
    .provides = RESOURCE_BIT(RESOURCE_INTERRUPT_TIME),
    .is_in_history = true,
    .start = start,
    .collect = collect,
};
