/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/*
 * On a very large host, a row for every slot on every CPU would take too much memory, and most would stay empty. There
 * each CPU has only LENT_ROWS rows, and lends one to a slot when it first counts for it. User space takes back the
 * oldest when few are left (exporter/collectors/sched/slot_rows.c).
 *
 * A slot that has no row on a CPU counts in that CPU's scratch row. The same event then moves those counts to a row
 * that all CPUs share. That is slower, but loses nothing, and no counter that user space reads ever falls.
 */
#pragma once

#include "bpf/sched/blame.h"

SHARED_ARRAY(shared_rows, struct slot_row); /* by slot */

#define MOVE_COUNT(to, from, has_moved) \
    do {                                \
        if ((from) != 0) {              \
            ATOMIC_ADD(to, from);       \
            (from) = 0;                 \
            (has_moved) = true;         \
        }                               \
    } while (0)

/* Returns whether it held anything. */
static __always_inline bool scratch_empty(struct slot_row *scratch, __u32 slot)
{
    struct slot_row *shared = array_at(&shared_rows, slot);
    bool has_counts = false;

    if (!shared)
        return false;
#pragma unroll
    for (__u32 i = 0; i < sizeof(struct slot_times) / sizeof(__u64); i++)
        MOVE_COUNT(shared->time_words[i], scratch->time_words[i], has_counts);
#pragma unroll
    for (__u32 i = 0; i < SLOT_BUCKETS; i++)
        MOVE_COUNT(shared->buckets[i], scratch->buckets[i], has_counts);
    MOVE_COUNT(shared->slow_wakeups_us, scratch->slow_wakeups_us, has_counts);
    if (scratch->pending != 0)
        pair_add(slot, (__u16)scratch->pending, scratch->pending >> PENDING_SHIFT);
    scratch->pending = 0;
    return has_counts;
}

/* If the slot has no row on this CPU, this empties the scratch row, and lends it one if any is free. */
__noinline int lending_settle(__u64 slot)
{
    struct sched_cpu *cpu = this_cpu();

    /* Before 6.8 the verifier walks even a global function that is never called. */
    if (!config.lends_rows || !cpu || slot < SLOT_KERNEL || slot >= config.n_slots || slot_own_row(cpu, slot))
        return 0;

    struct lent_rows *lent = &cpu->lent;
    __u8 *place = &lent->places[slot];
    if (!scratch_empty(&lent->rows[LENT_ROWS], (__u32)slot))
        return 0; /* as for a task that a filter leaves out */
    lent->n_shared_updates++;
    if (ONCE(*place) == 0 && lent->n_lent - ONCE(lent->n_returned) < LENT_ROWS)
        ONCE(*place) = (__u8)(lent->n_lent++ % LENT_ROWS + 1);
    return 0;
}

static __always_inline void slot_row_done(__u32 slot)
{
    if (UNLIKELY(config.lends_rows))
        lending_settle(slot);
}
