/* SPDX-License-Identifier: MIT */
/*
 * Reads the per-CPU rows of counters while the BPF programs write them. Each counter is read atomically and only ever
 * rises, but two counters are not read at the same instant. Offline CPUs are summed too, or totals would fall.
 */
#pragma once

#include "exporter/loader/object.h"
#include "metrics/snapshot.h"

static inline uint64_t counter_read(const __u64 *counter)
{
    return __atomic_load_n(counter, __ATOMIC_RELAXED);
}

/* `field`, `counter` and `hist` point into CPU 0's row. */
static inline void *rows_on_cpu(const struct object *object, const void *field, size_t cpu)
{
    return (char *)field + cpu * object->row_size;
}

uint64_t rows_sum(const struct object *object, const __u64 *counter);
/*
 * Adds one series with the histogram summed over all CPUs. If by_cpu_ns is not NULL, each CPU's part of the sum is also
 * added to it. Both come from the same reads, so they agree in every scrape.
 */
void rows_add_histogram(struct object *object, const struct hist *hist, struct family *family,
                        const struct labels *labels, wide_t *by_cpu_ns);

/* A CPU's sum wraps at 64 bits. Call this once a second, so that every wrap between two scrapes is seen. */
void rows_follow_sums(struct object *object);

/* Allocates a zeroed counter for each CPU, which lives as long as the snapshot. */
wide_t *rows_new_by_cpu(const struct object *object, struct snapshot *snapshot);
/* Adds a series per CPU. It omits the zeros of absent CPUs, since a virtual machine may list many as possible. */
void rows_add_by_cpu(const struct object *object, struct family *family, const wide_t *by_cpu);

extern const struct histogram_layout host_layout;
