/* SPDX-License-Identifier: MIT */
/* Counts inter-processor interrupts by the CPU that they are sent to. */
#include "bpf/abi/ipi.h"
#include "bpf/ipi.skel.h"
#include "exporter/loader/collector.h"
#include "exporter/loader/rows.h"

static const struct metric ipis = {METRIC_COUNTER, "sched_ipis_total",
                                   "Inter-processor interrupts by their target, multicast ones too."};

static int start(struct collector *collector, const struct kernel *kernel)
{
    struct ipi_bpf *bpf = OBJECT_OPEN(&collector->object, ipi_bpf, kernel, &collector->error);

    if (!bpf)
        return -EINVAL;
    bpf->rodata_config->config.mask_words = (kernel->n_cpus + 63) / 64;
    return object_start(&collector->object, kernel, &(struct object_spec){0}, &collector->health, &collector->error);
}

static int collect(struct collector *collector, struct snapshot *snapshot)
{
    const struct object *object = &collector->object;
    const struct ipi_cpu *cpus = object->rows;
    wide_t *by_cpu = rows_new_by_cpu(object, snapshot);

    for (unsigned cpu = 0; by_cpu && cpu < object->n_cpus; cpu++)
        by_cpu[cpu] = counter_read(&cpus[cpu].sent_to);
    rows_add_by_cpu(object, snapshot_family(snapshot, &ipis), by_cpu);
    return 0;
}

const struct collector_type ipi_collector = {
    .name = "ipi",
    .help = "Inter-processor interrupts, by target CPU",
    .start = start,
    .collect = collect,
};
