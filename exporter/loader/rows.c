/* SPDX-License-Identifier: MIT */
#include "exporter/loader/rows.h"

#include <errno.h>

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

/* object->sums has one of these for each histogram that has been scraped. */
struct sums {
    const struct hist *hist;
    wide_t by_cpu_ns[];
};

static size_t sums_size(const struct object *object)
{
    return sizeof(struct sums) + object->n_cpus * sizeof(wide_t);
}

static void follow(const struct object *object, struct sums *sums)
{
    for (unsigned cpu = 0; cpu < object->n_cpus; cpu++)
        wide_follow(&sums->by_cpu_ns[cpu], counter_read(rows_on_cpu(object, &sums->hist->sum_ns, cpu)));
}

void rows_follow_sums(struct object *object)
{
    for (size_t at = 0; at < object->sums.len; at += sums_size(object))
        follow(object, (struct sums *)(object->sums.data + at));
}

static struct sums *find_sums(struct object *object, const struct hist *hist)
{
    size_t at = 0;

    while (at < object->sums.len && ((struct sums *)(object->sums.data + at))->hist != hist)
        at += sums_size(object);
    if (at == object->sums.len) {
        if (!buf_reserve(&object->sums, sums_size(object))) {
            object->sums.error = 0; /* the next scrape tries again */
            return NULL;
        }
        object->sums.len += sums_size(object);
        ((struct sums *)memset(object->sums.data + at, 0, sums_size(object)))->hist = hist;
    }
    return (struct sums *)(object->sums.data + at);
}

void rows_add_histogram(struct object *object, const struct hist *hist, struct family *family,
                        const struct labels *labels, wide_t *by_cpu_ns)
{
    struct histogram *total = family_add_histogram(family, labels, &host_layout);
    struct sums *sums = find_sums(object, hist);

    if (total && !sums)
        family->snapshot->error = -ENOMEM;
    if (!total || !sums)
        return;
    follow(object, sums);
    for (unsigned cpu = 0; cpu < object->n_cpus; cpu++) {
        const struct hist *part = rows_on_cpu(object, hist, cpu);

        total->sum_ns += sums->by_cpu_ns[cpu];
        if (by_cpu_ns)
            by_cpu_ns[cpu] += sums->by_cpu_ns[cpu];
        for (size_t i = 0; i < HIST_BUCKETS; i++)
            total->buckets[i] += counter_read(&part->buckets[i]);
    }
}

wide_t *rows_new_by_cpu(const struct object *object, struct snapshot *snapshot)
{
    return snapshot_allocate(snapshot, object->n_cpus * sizeof(wide_t));
}

void rows_add_by_cpu(const struct object *object, struct family *family, const wide_t *by_cpu)
{
    for (unsigned cpu = 0; family && by_cpu && cpu < object->n_cpus; cpu++)
        if (by_cpu[cpu] > 0 || cpu < object->n_cpus_online)
            family_add(family, snapshot_label_number(family->snapshot, NULL, "cpu", cpu), by_cpu[cpu]);
}
