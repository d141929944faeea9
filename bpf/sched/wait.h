/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/*
 * A wait, from its start to its end. To settle a wait is to charge the span since thread->blamed_until_ns to its
 * causes. That happens when the wait ends, and before that whenever the task changes CPU, since the new CPU's ring
 * knows nothing of what held the old one. Every nanosecond of a wait goes to exactly one cause, so the causes add up to
 * the histogram's sum. Time that a quota held the task is taken out of the wait and counted as throttled.
 */
#pragma once

#include "bpf/sched/blame.h"
#include "bpf/sched/by_task.h"
#include "bpf/sched/clock.h"
#include "bpf/sched/stall.h"
#include "bpf/sched/throttle.h"

/* `taken` holds the totals of the task's CPU now. */
static __always_inline void wait_begin(struct thread *thread, const struct task_struct *task, __u64 now_ns, __u64 taken)
{
    thread->wait_since_ns = now_ns;
    thread->blamed_until_ns = now_ns;
    thread->taken_mark = taken;
    throttle_mark(thread, task, now_ns);
}

/* Charges the taken time, and the remainder to whatever ran. It may be more than the part's length on the task clock.
 */
static __always_inline void charge_part(struct sched_cpu *here, __u32 victim, const struct wait_part *part,
                                        __u64 rest_ns)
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
    blame_span(here, victim, part, rest_ns);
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
__noinline int charge_stretch(__u32 victim, __u32 index)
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
    charge_part(here, victim, part, total_ns - taken_ns);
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
        charge_stretch(victim, i);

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
        charge_part(here, victim, ret_longest, ret_longest->to_ns - ret_longest->from_ns);
    }
    thread->blamed_until_ns = now_ns;
}

/* A quota releases all its tasks at once, and they queue behind each other. That is not a slow wakeup. */
static __always_inline enum wait_kind wait_kind_of(const struct thread *thread)
{
    return thread->off_state == OFF_RUNNABLE || thread->off_state & WAS_THROTTLED ? WAIT_PREEMPTED : WAIT_WAKEUP;
}

/* Counts a wait that has been charged in full. */
static __always_inline void wait_count(struct sched_cpu *cpu, const struct thread *thread,
                                       const struct task_struct *task, struct slot_row *row, enum priority priority,
                                       __u64 now_ns)
{
    __u64 wait_ns = now_ns - thread->wait_since_ns;
    __u64 bucket = hist_add(&cpu->wait[wait_kind_of(thread)][priority], wait_ns);

    if (row)
        row->buckets[slot_bucket(bucket)]++;
    if (config.count_by_task)
        by_task_count(cpu, task, bucket, wait_ns);
    if (LIKELY(priority != PRIORITY_LOW))
        longest_record(cpu->longest, now_ns, wait_ns);
}

/* A task whose deadline is shorter than its period, and that wakes between the two, must sleep on until the period
 * ends. */
static __always_inline void wait_skip_until_period(struct thread *thread, const struct task_struct *task, __u64 now_ns)
{
    const struct rq *rq = task_rq(task);

    if (LIKELY(task->prio >= 0) || !rq || task->dl.dl_deadline >= task->dl.dl_period ||
        thread->off_state == OFF_RUNNABLE)
        return;

    __u64 period_age_ns = rq->clock - (task->dl.deadline - task->dl.dl_deadline);
    if (period_age_ns < now_ns - thread->wait_since_ns && thread->blamed_until_ns == thread->wait_since_ns)
        thread->wait_since_ns = thread->blamed_until_ns = now_ns - period_age_ns;
}

/* Charges all that is left of a wait, however it went. */
static __noinline void wait_settle_last(struct thread *thread, const struct task_struct *task, __u32 victim,
                                        __u64 now_ns)
{
    struct wait_part longest;

    wait_skip_until_period(thread, task, now_ns);
    wait_settle(thread, task, victim, now_ns, &longest);
    if (now_ns - thread->wait_since_ns >= STALL_MIN_NS && !(victim & GOES_LAST))
        stall_offer(task, victim, &longest, now_ns - thread->wait_since_ns, now_ns);
}

/* Charges a wait that lies within the run that ends now. */
static __always_inline void charge_within_run(const struct sched_cpu *cpu, const struct thread *thread,
                                              struct slot_row *row, __u32 slot, __u64 length_ns, __u64 taken)
{
    if (UNLIKELY(thread->taken_mark != taken)) {
        __u64 taken_ns[N_TAKERS];

        length_ns = taken_split(thread->taken_mark, taken, length_ns, taken_ns);
        row->times.cause_ns[CAUSE_INTERRUPT] += taken_ns[TAKER_INTERRUPT];
        row->times.cause_ns[CAUSE_STEAL] += taken_ns[TAKER_STEAL];
    }
    charge(row, slot, cpu->run_culprit, length_ns);
}

/* Ends a wait at the task's switch-in. Most waits are short, and need neither the ring nor a stall's record. */
static __always_inline void wait_end(struct sched_cpu *cpu, const struct interrupt_cpu *irq, struct thread *thread,
                                     const struct task_struct *task, __u32 account, __u64 now_ns)
{
    enum priority priority = priority_of(task, account);
    __u32 slot = account_slot(account);
    __u64 from_ns = thread->blamed_until_ns;
    struct slot_row *row = slot_row(cpu, slot);

    if (UNLIKELY(priority == PRIORITY_LOW || from_ns > now_ns || from_ns < cpu->run_since_wall_ns ||
                 now_ns - thread->wait_since_ns >= STALL_MIN_NS || throttle_suspected(thread, task)))
        wait_settle_last(thread, task, victim_of(task, account, priority), now_ns);
    else if (row)
        charge_within_run(cpu, thread, row, slot, now_ns - from_ns, irq->taken);
    wait_count(cpu, thread, task, row, priority, now_ns);
}
