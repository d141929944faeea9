/* SPDX-License-Identifier: MIT */
/* Reads each slot's rows of counters, and takes back the rows that CPUs have lent (bpf/sched/lending.h). */
#pragma once

#include "exporter/collectors/sched/pairs.h"
#include "exporter/loader/object.h"

struct slot_rows {
    const struct object *object;
    size_t n_slots;
    bool are_lent;
    struct slot_row *shared; /* by slot; the owner sets it once the object has loaded */
    uint64_t *recalled_ns;   /* by CPU: when it was told to stop using its oldest rows, or 0 */
};

int slot_rows_init(struct slot_rows *rows, const struct object *object, const struct kernel *kernel, size_t n_slots);
void slot_rows_free(struct slot_rows *rows);

/* The size to which struct sched_cpu can be cut. */
size_t slot_rows_cpu_size(const struct slot_rows *rows);

/* A slot's counters, summed over all CPUs. They are never cleared, whichever name has the slot. */
struct slot_row slot_rows_sum(const struct slot_rows *rows, size_t slot);
/* A slot's time behind neighbors and kernel threads. */
uint64_t slot_rows_blamed_ns(const struct slot_rows *rows, size_t slot);

/* Drops the blame that the CPUs still hold back for a victim. */
void slot_rows_drop_pending(const struct slot_rows *rows, size_t slot);
/* All of a CPU's rows that a slot can have to itself. Returns how many there are. */
size_t slot_rows_of_cpu(const struct slot_rows *rows, size_t cpu, struct slot_row **ret);

/* Call twice a second, before slots change. The blame that was held back in a row goes to `pairs`. */
void slot_rows_take_back(struct slot_rows *rows, struct pairs *pairs, const struct cgroup_slots *slots);

/* Only where rows are lent. */
uint64_t slot_rows_count_shared_updates(const struct slot_rows *rows);
