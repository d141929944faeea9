/* SPDX-License-Identifier: MIT */
#pragma once

#include "exporter/loader/object.h"
#include "metrics/snapshot.h"

/*
 * Reading the per-CPU rows while the probes write them. Each counter is read whole and only ever rises, but two
 * counters are not read at one instant. Offline CPUs are summed too, or totals would fall.
 */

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
/* Unless it is NULL, by_cpu_ns[cpu] grows by that CPU's part of the sum, so that the two agree in every scrape. */
void rows_add_histogram(const struct object *object, const struct hist *hist, struct family *family,
                        const struct labels *labels, uint64_t *by_cpu_ns);

/* Zeros, one for each CPU, that live as long as the snapshot. */
uint64_t *rows_new_by_cpu(const struct object *object, struct snapshot *snapshot);
/* Adds a series per CPU, but not a zero for the many possible CPUs that a virtual machine never has. */
void rows_add_by_cpu(const struct object *object, struct family *family, const uint64_t *by_cpu);

extern const struct histogram_layout host_layout;
