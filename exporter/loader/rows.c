/* SPDX-License-Identifier: MIT */
#include "exporter/loader/rows.h"

const struct histogram_layout host_layout = {
    .schema = HIST_SCHEMA,
    .floor_log2 = HIST_FLOOR_LOG2,
    .n_buckets = HIST_BUCKETS,
    .le_first_log2 = -20,
    .le_last_log2 = 5,
    .le_step = 1,
};

uint64_t rows_sum(const struct object *object, const __u64 *counter)
{
    uint64_t sum = 0;

    for (unsigned cpu = 0; cpu < object->n_cpus; cpu++)
        sum += counter_read(rows_on_cpu(object, counter, cpu));
    return sum;
}

void rows_add_histogram(const struct object *object, const struct hist *hist, struct family *family,
                        const struct labels *labels, uint64_t *by_cpu_ns)
{
    struct histogram *total = family_add_histogram(family, labels, &host_layout);

    for (unsigned cpu = 0; total && cpu < object->n_cpus; cpu++) {
        const struct hist *part = rows_on_cpu(object, hist, cpu);
        uint64_t sum_ns = counter_read(&part->sum_ns);

        total->sum_ns += sum_ns;
        if (by_cpu_ns)
            by_cpu_ns[cpu] += sum_ns;
        for (size_t i = 0; i < HIST_BUCKETS; i++)
            total->buckets[i] += counter_read(&part->buckets[i]);
    }
}

uint64_t *rows_new_by_cpu(const struct object *object, struct snapshot *snapshot)
{
    return snapshot_allocate(snapshot, object->n_cpus * sizeof(uint64_t));
}

void rows_add_by_cpu(const struct object *object, struct family *family, const uint64_t *by_cpu)
{
    for (unsigned cpu = 0; family && by_cpu && cpu < object->n_cpus; cpu++)
        if (by_cpu[cpu] > 0 || cpu < object->n_cpus_online)
            family_add(family, snapshot_label_number(family->snapshot, NULL, "cpu", cpu), by_cpu[cpu]);
}
