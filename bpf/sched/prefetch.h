/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/*
 * On a busy CPU a switch comes only every few milliseconds, and finds the caches cold. Most of its time then goes to
 * cache and TLB misses, one after the other. BPF has no prefetch instruction, but a batch of loads whose results are
 * unused does the same: their misses overlap. Nothing here changes any result.
 */
#pragma once

#include "bpf/sched/blame.h"
#include "bpf/sched/stall.h"

#define PREFETCH(variable) ((void)ONCE(variable))

/* The wait that ends after a long slice is probably long too, and will need the ring and a stall's record. */
static __always_inline void prefetch_after_long_slice(struct sched_cpu *cpu, const struct task_struct *next)
{
    const struct thread *home = thread_home(next->pid);
    __u32 slot = home ? account_slot(home->account) : SLOT_IDLE;
    const struct slot_stalls *own = array_at(&stalls, slot);
    const struct slot_row *row = slot_own_row(cpu, slot);
    const struct pair_row *blamed = array_at(&pairs, slot);

    PREFETCH(cpu->holds[cpu->latest_hold % HOLDS].until_ns);
    PREFETCH(cpu->holds[(cpu->latest_hold + 1) % HOLDS].until_ns);
    PREFETCH(cpu->ring.since_ns[(cpu->run - EXACT_RUNS + 1) % RING_RUNS]);
    PREFETCH(cpu->ring.steps[step_from(cpu->run_since_ns) % RING_STEPS]);
    if (own)
        PREFETCH(own->wait_ns[0]);
    if (row)
        PREFETCH(row->times.cause_ns[CAUSE_NEIGHBOR]);
    if (blamed)
        PREFETCH(blamed->ns[SLOT_FIRST_NAMED]);
}
