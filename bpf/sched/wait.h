/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* The start and the end of a wait. The start takes the marks. The end settles what is left, and counts the sample. */
#pragma once

#include "bpf/sched/by_task.h"
#include "bpf/sched/settle.h"

/* `taken` holds the totals of the task's CPU now. */
static __always_inline void wait_begin(struct thread *thread, const struct task_struct *task, __u64 now_ns, __u64 taken)
{
    thread->wait_since_ns = now_ns;
    thread->blamed_until_ns = now_ns;
    thread->taken_mark = taken;
    throttle_mark(thread, task, now_ns);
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

/* A deadline task that is woken after its deadline, but before its period ends, really sleeps until that end. */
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

    __u64 wait_ns = now_ns - thread->wait_since_ns;
    if (wait_ns < STALL_MIN_NS || victim & GOES_LAST)
        return;
    if (wait_kind_of(thread) == WAIT_WAKEUP) {
        struct slot_row *row = slot_row(this_cpu(), victim);

        if (row)
            row->slow_wakeups_us += (__u32)(wait_ns / 1000);
    }
    stall_offer(task, victim, &longest, wait_ns, now_ns);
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
