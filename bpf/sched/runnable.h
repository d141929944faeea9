/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/*
 * The task iterator's work. The tick runs it on every thread, to find the waits that are still going on. The iterator
 * holds no run-queue lock, so whatever it reads may change meanwhile.
 */
#pragma once

#include "bpf/sched/wait.h"

/* The thread's entry may change meanwhile. Returns false if it did. */
static __always_inline bool describe_stamped_wait(const struct thread *live, const struct task_struct *task,
                                                  struct sched_cpu *cpu, __u64 now_ns, struct runnable *ret)
{
    __u64 since_ns = ONCE(live->wait_since_ns);

    if (!is_current(since_ns) || since_ns > now_ns || live->blamed_until_ns > now_ns ||
        thread_missed_a_switch(live, task))
        return true;

    __u64 throttled_ns = throttle_suspected(live, task) ? throttle_measure(live, task, cpu, now_ns) : 0;
    if (throttled_ns == THROTTLED_UNKNOWN && quota_groups(task->se.cfs_rq) == 0)
        throttled_ns = 0;
    if (throttled_ns > now_ns - since_ns)
        return false;
    /* The stretches between throttles are not looked for here, so the holder of such a wait stays unknown. */
    ret->part.cpu = ret->cpu;
    if (throttled_ns == 0)
        clock_measure_wait(live, task, cpu, now_ns, &ret->part);
    earlier_part_merge(task, &ret->part);
    ret->kind = RUNNABLE_WAITING;
    ret->wait_ns = now_ns - since_ns - throttled_ns;
    return ONCE(live->wait_since_ns) == since_ns;
}

/* Returns false for a task whose wait is not one to report. */
static __always_inline bool describe_wait(const struct task_struct *task, __u32 account, struct runnable *ret)
{
    const struct cfs_rq *queue = quota_queue(task);
    struct sched_cpu *cpu = array_at(&cpus, ret->cpu);
    const struct thread *live = thread_find(task->pid);
    enum priority priority = priority_of(task, account);

    if (!cpu || victim_of(task, account, priority) & GOES_LAST || (queue && queue->throttle_count != 0) ||
        !filter_passes_task(task) || !FILTER_PASSES_CPU(ret->cpu))
        return false;
    ret->kind = RUNNABLE_UNSTAMPED;
    ret->is_low = priority == PRIORITY_LOW;
    return !live || describe_stamped_wait(live, task, cpu, bpf_ktime_get_ns(), ret);
}

/* No event reports a write to cpu.idle. So if a thread's cached account is out of date, all threads look again. */
static __always_inline void check_cached_account(const struct task_struct *task, __u32 account)
{
    const struct thread *thread = thread_find(task->pid);

    if (thread && thread->account_key != 0 && (thread->account ^ account) & GOES_LAST)
        ATOMIC_ADD(policy.epoch, EPOCH_STEP);
}

/* Returns false for a task that is not to be reported. `ret` must be zeroed. */
static __always_inline bool describe_runnable(const struct task_struct *task, struct runnable *ret)
{
    bool is_reader = (__u32)task->pid == (__u32)bpf_get_current_pid_tgid();

    if (task_is_blocked(task) || (!is_measuring() && !is_reader))
        return false;

    __u32 account = account_of(task, NULL);
    check_cached_account(task, account);
    ret->cpu = task_cpu(task);
    ret->switches = (__u32)(task->nvcsw + task->nivcsw);
    note_task(&ret->task, task, account_slot(account));
    if (is_reader) {
        ret->kind = RUNNABLE_READER;
        ret->sees_steal = config.n_slots && steal_total_ns(task_rq(task), false) != 0;
        return true;
    }
    return task->on_cpu || describe_wait(task, account, ret);
}
