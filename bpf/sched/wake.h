/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/*
 * A wakeup's wait starts at sched_waking, which fires in the waker. The later sched_wakeup would miss the time that an
 * idle CPU takes to wake up, which is most of such a wait. Using the earlier event has two consequences.
 *
 * The task's CPU has not been chosen yet. So the wait begins on its last CPU, and if the kernel picks another one, the
 * migration program notes that CPU's totals of taken and throttled time instead.
 *
 * The task may not have left its CPU yet. Then it either stays there or is woken as soon as it has left, and the waker
 * cannot tell which. So the waker only sets thread->was_woken, and the switch-out decides.
 *
 * The task's pi_lock admits one waker at a time.
 */
#pragma once

#include "bpf/sched/wait.h"

/* For a thread whose switch-out was not seen. Its time off the CPU is unknown, but its wait can still be measured. */
static __noinline struct thread *wake_start_over(const struct task_struct *task, bool is_new)
{
    struct thread *thread = thread_get(task->pid);

    if (!thread) {
        count_drop_of(task, DROP_THREAD_TABLE_FULL);
        return NULL;
    }
    /* A new task may find the entry of an earlier one with its tid, whose exit was not reported. */
    if (!is_new && thread_missed_a_switch(thread, task))
        count_drop_of(task, DROP_UNPAIRED);
    thread->switched_ns = 0;
    thread->switches = task_switches(task);
    thread->off_state = OFF_SLEEP;
    thread->was_woken = false;
    return thread;
}

static __always_inline void wake_begin_wait(struct thread *thread, const struct task_struct *task, __u64 now_ns)
{
    if (thread)
        wait_begin(thread, task, now_ns, taken_now(task_cpu(task), task, now_ns));
}

static __always_inline void wake_new(const struct task_struct *task)
{
    __u64 now_ns = bpf_ktime_get_ns();

    wake_begin_wait(wake_start_over(task, true), task, now_ns);
}

static __always_inline void wake(const struct task_struct *task)
{
    __u64 now_ns = bpf_ktime_get_ns(); /* first, because reading the clock waits for every load before it */
    struct thread *thread = thread_find(task->pid);

    if (UNLIKELY(task_awaits_period(task)))
        return;
    if (LIKELY(thread && thread_was_seen_leaving(thread, task))) {
        /* A task that was preempted after it had set a sleep state is waiting already. Any other wait is void. */
        if (UNLIKELY((thread->off_state & ~WAS_THROTTLED) == OFF_RUNNABLE))
            return;
        if (UNLIKELY(now_ns < thread->switched_ns)) /* it left its CPU after the clock was read */
            now_ns = thread->switched_ns;
    } else if (task->on_cpu || !task_is_blocked(task)) {
        /* No entry is added here, because the switch-out may be adding one. */
        if (thread)
            thread->was_woken = true;
        return;
    } else {
        thread = wake_start_over(task, false);
    }
    wake_begin_wait(thread, task, now_ns);
}
