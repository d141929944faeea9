/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* The start and the end of a wait. The start takes the marks. The end settles what is left, and counts the sample. */
#pragma once

#include "bpf/sched/by_task.h"
#include "bpf/sched/settle.h"

/* `taken` holds the totals of the task's CPU now. */
static __always_inline void wait_stamp(struct thread *thread, __u64 now_ns, __u64 taken)
{
    thread->wait_since_ns = now_ns;
    thread->blamed_until_ns = now_ns;
    thread->taken_mark = taken;
}

static __always_inline void wait_begin(struct thread *thread, const struct task_struct *task, __u64 now_ns, __u64 taken)
{
    wait_stamp(thread, now_ns, taken);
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
    __u64 bucket = count_duration(&cpu->wait[wait_kind_of(thread)][priority], wait_ns);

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

/* Records a wait that ends now, if it is long enough to be a stall. */
static __always_inline void wait_note_stall(struct sched_cpu *here, const struct thread *thread,
                                            const struct task_struct *task, __u32 victim,
                                            const struct wait_part *longest, bool has_earlier_parts, __u64 now_ns)
{
    __u64 wait_ns = now_ns - thread->wait_since_ns;

    if (wait_ns < STALL_MIN_NS || victim & GOES_LAST)
        return;
    if (wait_kind_of(thread) == WAIT_WAKEUP) {
        struct slot_row *row = slot_row(here, victim);

        if (row)
            row->slow_wakeups_us += (__u32)(wait_ns / 1000);
    }
    stall_offer(task, victim, longest, has_earlier_parts, wait_ns, now_ns);
}

/* Charges all that is left of a wait, however it went. */
static __noinline void wait_settle_last(struct sched_cpu *here, struct thread *thread, const struct task_struct *task,
                                        __u32 victim, __u64 now_ns)
{
    struct wait_part *longest = &here->settlement.last;

    wait_skip_until_period(thread, task, now_ns);
    wait_settle(thread, task, victim, now_ns, longest);
    wait_note_stall(here, thread, task, victim, longest, true, now_ns);
}

/* The same at the switch-in, for a wait that was all on this CPU and has no throttle in it. The task's slice has begun.
 */
static __noinline void wait_settle_whole(struct sched_cpu *cpu, const struct thread *thread,
                                         const struct task_struct *task, __u32 victim, __u64 taken)
{
    __u64 now_ns = cpu->slice_since_ns;
    struct wait_part whole = {.cpu = task_cpu(task), .to_ns = now_ns - cpu->taken_ns};
    __u64 rest_ns = taken_split(thread->taken_mark, taken, now_ns - thread->wait_since_ns, whole.taken_ns);

    whole.from_ns = whole.to_ns - rest_ns;
    charge_part(cpu, victim, &whole, rest_ns, true, has_few_tasks(task));
    wait_note_stall(cpu, thread, task, victim, &whole, false, now_ns);
}

/* Ends a wait at the task's switch-in. */
static __always_inline void wait_end(struct sched_cpu *cpu, const struct interrupt_cpu *irq, struct thread *thread,
                                     const struct task_struct *task, __u32 account, __u64 now_ns)
{
    enum priority priority = priority_of(task, account);
    __u32 victim = victim_of(task, account, priority);

    if (thread->blamed_until_ns != thread->wait_since_ns || task->prio < 0 || throttle_suspected(thread, task))
        wait_settle_last(cpu, thread, task, victim, now_ns);
    else
        wait_settle_whole(cpu, thread, task, victim, irq->taken);
    wait_count(cpu, thread, task, slot_row(cpu, account_slot(account)), priority, now_ns);
}
