/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/*
 * To settle a wait is to charge the span since thread->blamed_until_ns to its causes. That happens when the wait ends,
 * and before that whenever the task changes CPU, since the new CPU's ring knows nothing of what held the old one.
 *
 * Time that a quota held the task is taken out of the wait and counted as throttled. Of the remainder, taken time goes
 * to `interrupt` and `steal`, and the rest to whatever ran. Every nanosecond gets exactly one cause, so the causes add
 * up to the histogram's sum.
 */
#pragma once

#include "bpf/sched/blame.h"
#include "bpf/sched/clock.h"
#include "bpf/sched/stall.h"
#include "bpf/sched/throttle.h"

/*
 * Charges the part's taken time, and splits `rest_ns` over whatever ran during it. `rest_ns` is the part's length on
 * the task clock, or more if other stretches of the wait were left out and are to be split as this one is. `ends_here`
 * says that the part is a whole wait, which ends with a switch on this CPU.
 */
static __always_inline void charge_part(struct sched_cpu *here, __u32 victim, const struct wait_part *part,
                                        __u64 rest_ns, bool ends_here, bool among_few)
{
    struct slot_row *row = slot_row(here, victim_slot(victim));

    if (!row)
        return;
    if (UNLIKELY(victim & GOES_LAST)) {
        row->times.cause_ns[CAUSE_LOW_PRIORITY] +=
            part->taken_ns[TAKER_INTERRUPT] + part->taken_ns[TAKER_STEAL] + rest_ns;
        return;
    }
    row->times.cause_ns[CAUSE_INTERRUPT] += part->taken_ns[TAKER_INTERRUPT];
    row->times.cause_ns[CAUSE_STEAL] += part->taken_ns[TAKER_STEAL];
    if (ends_here && part->from_ns >= here->run_since_ns)
        charge_latest_run(here, row, victim, rest_ns);
    else
        blame_span(here, victim, part, rest_ns, ends_here, among_few);
}

/* The task clock at an instant of the span being settled. */
static __always_inline __u64 settlement_clock_at(const struct settlement *span, __u64 wall_ns)
{
    const struct sched_cpu *cpu = array_at(&cpus, (__u32)span->whole.cpu);

    if (!cpu || span->to_ns - span->from_ns == span->whole.to_ns - span->whole.from_ns)
        return span->whole.from_ns + (wall_ns - span->from_ns);
    return ring_task_clock_at(cpu, span, wall_ns);
}

/* How much time was taken from the span being settled, up to an instant. A global function returns only 32 bits. */
__noinline int settlement_grains_until(__u64 wall_ns)
{
    const struct sched_cpu *here = this_cpu();

    if (!here)
        return 0;

    const struct settlement *span = &here->settlement;
    __u64 task_ns = settlement_clock_at(span, wall_ns) - span->whole.from_ns;
    return (int)(growth_within((__s64)(wall_ns - span->from_ns - task_ns), wall_ns - span->from_ns) >> GRAIN_SHIFT);
}

/* Finds a stretch's times on the task clock, and returns the time taken from it. */
static __always_inline __u64 stretch_place(const struct settlement *span, const struct stretch *stretch,
                                           struct wait_part *ret)
{
    const struct sched_cpu *cpu = array_at(&cpus, (__u32)span->whole.cpu);
    __u64 length_ns = stretch->to_ns - stretch->from_ns, taken_ns;

    ret->cpu = span->whole.cpu;
    if (cpu && stretch->to_task_ns != 0 && stretch->from_ns < cpu->ring.since_wall_ns[(cpu->run + 1) % RING_RUNS]) {
        /* It is older than the ring's runs, so both clocks are known only at its end. */
        taken_ns = share_of(length_ns, span->whole.taken_ns[TAKER_INTERRUPT] + span->whole.taken_ns[TAKER_STEAL],
                            span->to_ns - span->from_ns);
        ret->from_ns = stretch->to_task_ns - (length_ns - taken_ns);
    } else {
        __u64 before_ns = (__u64)(__u32)settlement_grains_until(stretch->from_ns) << GRAIN_SHIFT;
        __u64 until_end_ns = (__u64)(__u32)settlement_grains_until(stretch->to_ns) << GRAIN_SHIFT;

        taken_ns = growth_within((__s64)(until_end_ns - before_ns), length_ns);
        ret->from_ns = span->whole.from_ns + (stretch->from_ns - span->from_ns) - before_ns;
    }
    ret->to_ns = ret->from_ns + length_ns - taken_ns;
    return taken_ns;
}

/* Charges a stretch of the span being settled. */
__noinline int charge_stretch(__u32 victim, __u32 index, int among_few)
{
    struct sched_cpu *here = this_cpu();

    if (!here || index >= STRETCHES_MAX || index >= here->settlement.n_stretches)
        return 0;

    const struct stretch *stretch = &here->settlement.stretches[index];
    if (stretch->total_ns == 0)
        return 0;

    const struct wait_part *whole = &here->settlement.whole;
    struct wait_part *part = &here->settlement.current;
    __u64 taken_ns = stretch_place(&here->settlement, stretch, part);
    __u64 length_ns = stretch->to_ns - stretch->from_ns, total_ns = stretch->total_ns;
    if (total_ns != length_ns && taken_ns > 0)
        taken_ns = share_of(total_ns, taken_ns, length_ns);
    part->taken_ns[TAKER_INTERRUPT] = share_of(taken_ns, whole->taken_ns[TAKER_INTERRUPT],
                                               whole->taken_ns[TAKER_INTERRUPT] + whole->taken_ns[TAKER_STEAL]);
    part->taken_ns[TAKER_STEAL] = taken_ns - part->taken_ns[TAKER_INTERRUPT];
    part_keep_longer(&here->settlement.longest, part);
    charge_part(here, victim, part, total_ns - taken_ns, false, among_few);
    return 0;
}

__noinline int count_throttle(__u32 slot, __u64 length_ns)
{
    struct sched_cpu *cpu = this_cpu();
    struct slot_row *row = slot_row(cpu, slot);

    if (cpu)
        hist_add(&cpu->throttled, length_ns);
    if (row)
        row->times.throttled_ns += length_ns;
    return 0;
}

/* Charges the stretches between the throttles, and moves the wait's start up by the throttled time. */
static __always_inline void settle_throttled(struct settlement *span, struct thread *thread,
                                             const struct task_struct *task, __u32 victim, __u64 throttled_ns)
{
    stretches_find(quota_groups(task->se.cfs_rq), throttled_ns, (thread->queue & QUEUE_HELD) != 0);
#pragma nounroll
    for (__u32 i = 0; i < STRETCHES_MAX; i++)
        charge_stretch(victim, i, has_few_tasks(task));

    throttled_ns = span->to_ns - span->from_ns - span->unthrottled_ns;
    if (throttled_ns == 0)
        return;
    count_throttle(victim_slot(victim), throttled_ns);
    thread->wait_since_ns += throttled_ns;
    thread->off_state |= WAS_THROTTLED;
}

/* The caller holds the lock of the task's run queue. *ret_longest gets the longest part of what was charged. */
static __always_inline void wait_settle(struct thread *thread, const struct task_struct *task, __u32 victim,
                                        __u64 now_ns, struct wait_part *ret_longest)
{
    __u32 cpu_number = task_cpu(task);
    struct sched_cpu *cpu = array_at(&cpus, cpu_number), *here = this_cpu();

    *ret_longest = (struct wait_part){.cpu = cpu_number};
    if (!cpu || !here || thread->blamed_until_ns >= now_ns)
        return;
    clock_measure_wait(thread, task, cpu, now_ns, ret_longest);

    struct settlement *span = &here->settlement;
    __u64 throttled_ns = UNLIKELY(throttle_suspected(thread, task)) ? throttle_measure(thread, task, cpu, now_ns) : 0;
    if (UNLIKELY(throttled_ns > 0)) {
        span->from_ns = thread->blamed_until_ns;
        span->to_ns = now_ns;
        span->whole = *ret_longest;
        span->longest = (struct wait_part){.cpu = cpu_number};
        settle_throttled(span, thread, task, victim, throttled_ns);
        *ret_longest = here->settlement.longest;
    } else {
        charge_part(here, victim, ret_longest, ret_longest->to_ns - ret_longest->from_ns, false, has_few_tasks(task));
    }
    thread->blamed_until_ns = now_ns;
}
