/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/*
 * Finds how much of a wait a CPU quota held the task. The kernel has no event for a throttle, and a task can be
 * throttled while it waits. But each cgroup's queue on each CPU keeps a running total of its throttled time. So the
 * start of a wait notes that total (the "mark"), and its growth by the end of the wait is the throttled time.
 *
 * The total does not say where in the wait the throttles lay. stretches.h finds that.
 */
#pragma once

#include "bpf/sched/stretches.h"

#define QUOTA_LEVELS_MAX 16

/* Only a task of the fair class is subject to its group's quota. */
static __always_inline const struct cfs_rq *quota_queue(const struct task_struct *task)
{
    const struct cfs_rq *queue = NULL;

    if (!bpf_core_field_exists(queue->throttle_count) || UNLIKELY(task->prio < MAX_RT_PRIO))
        return NULL;
    return task->se.cfs_rq;
}

/* The same for a task that is waiting. One that was made real-time in mid-wait may have been throttled before. */
static __always_inline const struct cfs_rq *quota_queue_of_wait(const struct thread *thread,
                                                                const struct task_struct *task)
{
    const struct cfs_rq *queue = NULL;

    if (!bpf_core_field_exists(queue->throttle_count) || (UNLIKELY(task->prio < MAX_RT_PRIO) && thread->queue == 0))
        return NULL;
    return task->se.cfs_rq;
}

/* A hash of a queue's or a group's address. It is never 0, and leaves room for QUEUE_HELD. */
static __always_inline __u16 short_id(__u64 identity)
{
    return (__u16)((__u32)identity * 0x9e3779b1U >> 18 << 2 | 2);
}

static __always_inline __u16 queue_id(const struct cfs_rq *queue)
{
    return short_id(identity_of(queue));
}

/*
 * The set of groups whose quotas apply to a queue. The kernel's own hierarchical_quota is wrong on cgroup2 before
 * 6.6.
 */
static __always_inline __u64 quota_groups(const struct cfs_rq *queue)
{
    const struct task_group *group = queue ? queue->tg : NULL;
    __u64 groups = 0;

#pragma nounroll
    for (int level = 0; level < QUOTA_LEVELS_MAX && group; level++) {
        __u64 has_quota = exceeds(~group->cfs_bandwidth.quota >> 1, 0);

        groups = groups << (16 * has_quota) | short_id(identity_of(group)) * has_quota;
        group = group->parent;
    }
    return groups;
}

/* Before 6.6 there is only the PELT clock, which runs slow while a busy CPU is below its top frequency. */
static __always_inline __u64 throttles_ended_ns(const struct cfs_rq *queue, bool by_helper)
{
    if (bpf_core_field_exists(queue->throttled_clock_self_time))
        return FIELD(queue, throttled_clock_self_time, by_helper);
    if (bpf_core_field_exists(queue->throttled_clock_pelt_time))
        return FIELD(queue, throttled_clock_pelt_time, by_helper);
    return FIELD(queue, throttled_clock_task_time, by_helper);
}

/*
 * For a queue on `cpu` that is throttled now. The scheduler's clocks stand still between its events, so that gap is
 * added.
 */
static __always_inline __u64 throttle_so_far_ns(const struct cfs_rq *queue, const struct sched_cpu *cpu, __u64 now_ns,
                                                bool by_helper)
{
    const struct rq *rq = FIELD(queue, rq, by_helper);
    __u64 clock_ns = FIELD(rq, clock, by_helper), gap_ns = now_ns - cpu->rq_clock_lag_ns - clock_ns;

    if ((__s64)gap_ns < 0 || cpu->rq_identity == 0)
        gap_ns = 0;
    if (bpf_core_field_exists(queue->throttled_clock_self_time)) {
        __u64 since_ns = FIELD(queue, throttled_clock_self, by_helper);

        return since_ns != 0 ? clock_ns + gap_ns - since_ns : 0;
    }
    if (bpf_core_field_exists(queue->throttled_clock_pelt_time))
        return FIELD(rq, clock_pelt, by_helper) + gap_ns - FIELD(rq, lost_idle_time, by_helper) -
               FIELD(queue, throttled_clock_pelt, by_helper);
    return FIELD(rq, clock_task, by_helper) + gap_ns - FIELD(queue, throttled_clock_task, by_helper);
}

/*
 * For a task that leaves its CPU with its queue throttled. The highest throttled queue is the one whose quota ran
 * out.
 */
static __noinline void throttle_log(const struct sched_cpu *cpu, const struct task_struct *task, __u64 now_ns)
{
    const struct cfs_rq *queue = task->se.cfs_rq;
    const struct sched_entity *entity = &task->se;

#pragma nounroll
    for (int level = 0; level < QUOTA_LEVELS_MAX; level++) {
        const struct sched_entity *parent = entity->parent;

        if (!parent || parent->cfs_rq->throttle_count == 0)
            break;
        entity = parent;
    }

    const struct task_group *group = entity->cfs_rq->tg;
    throttle_log_add(short_id(identity_of(group)), now_ns - throttle_so_far_ns(queue, cpu, now_ns, false),
                     (__u64)group->cfs_bandwidth.period_timer._softexpires, throttles_ended_ns(entity->cfs_rq, false));
}

static __always_inline bool throttle_holds(const struct task_struct *task)
{
    const struct cfs_rq *queue = quota_queue(task);

    return queue && queue->throttle_count != 0;
}

/*
 * For a switch-out. A task that blocks or exits may also have used up a quota, which then holds the group's other
 * tasks.
 */
static __always_inline void throttle_notice(const struct sched_cpu *cpu, const struct task_struct *task, __u64 now_ns)
{
    if (UNLIKELY(throttle_holds(task)))
        throttle_log(cpu, task, now_ns);
}

static __noinline void throttle_mark_held(struct thread *thread, const struct task_struct *task, __u64 now_ns)
{
    const struct sched_cpu *cpu = array_at(&cpus, task_cpu(task));

    thread->queue |= QUEUE_HELD;
    if (cpu)
        thread->throttle_mark_ns += throttle_so_far_ns(task->se.cfs_rq, cpu, now_ns, false);
}

/* Takes the mark, and returns false if it still lacks a throttle that is going on. */
static __always_inline bool throttle_mark_ended(struct thread *thread, const struct task_struct *task)
{
    const struct cfs_rq *queue = quota_queue(task);

    if (!queue) {
        thread->queue = 0;
        return true;
    }
    thread->queue = queue_id(queue);
    thread->throttle_mark_ns = throttles_ended_ns(queue, false);
    return queue->throttle_count == 0;
}

static __always_inline void throttle_mark(struct thread *thread, const struct task_struct *task, __u64 now_ns)
{
    if (UNLIKELY(!throttle_mark_ended(thread, task)))
        throttle_mark_held(thread, task, now_ns);
}

/*
 * Takes the mark on the queue that a migration is about to move the task to. Without a mark, only the log of
 * throttles helps.
 */
static __always_inline void throttle_mark_destination(struct thread *thread, const struct task_struct *task,
                                                      __u32 cpu_number, __u64 now_ns)
{
    const struct cfs_rq *old = quota_queue(task), *queue;
    const struct sched_cpu *cpu = array_at(&cpus, cpu_number);

    thread->queue = 0;
    if (!config.n_slots || !old || !cpu || cpu->rq_identity == 0 || quota_groups(old) == 0)
        return;

    __u64 old_address = (__u64)BPF_CORE_READ(task, se.cfs_rq);
    if (config.queues_are_per_cpu)
        queue = (const void *)(old_address + (cpu->rq_identity - identity_of(old->rq)));
    else
        queue = (const void *)read_word((__u64)BPF_CORE_READ(task, sched_task_group, cfs_rq),
                                        (__s64)cpu_number * (__s64)sizeof(void *));
    thread->queue = short_id(identity_of(old) + ((__u64)queue - old_address));
    thread->throttle_mark_ns = throttles_ended_ns(queue, true);
    if (BPF_CORE_READ(queue, throttle_count) != 0) {
        thread->queue |= QUEUE_HELD;
        thread->throttle_mark_ns += throttle_so_far_ns(queue, cpu, now_ns, true);
    }
}

/* Whether the wait since thread->blamed_until_ns may hold any throttled time. */
static __always_inline bool throttle_suspected(const struct thread *thread, const struct task_struct *task)
{
    const struct cfs_rq *queue = quota_queue_of_wait(thread, task);

    if (!queue)
        return false;

    __u64 ended_ns = throttles_ended_ns(queue, false);
    return queue->throttle_count != 0 ||
           (ended_ns != 0 && (thread->queue != queue_id(queue) || thread->throttle_mark_ns != ended_ns));
}

/* The throttled time from thread->blamed_until_ns to now, or THROTTLED_UNKNOWN if the mark is of another queue. */
static __always_inline __u64 throttle_measure(const struct thread *thread, const struct task_struct *task,
                                              const struct sched_cpu *cpu, __u64 now_ns)
{
    const struct cfs_rq *queue = quota_queue_of_wait(thread, task);

    if (!queue)
        return 0;
    if ((thread->queue & ~QUEUE_HELD) != queue_id(queue))
        return THROTTLED_UNKNOWN;

    __u64 total_ns = throttles_ended_ns(queue, false) +
                     (queue->throttle_count != 0 ? throttle_so_far_ns(queue, cpu, now_ns, false) : 0);
    return growth_within((__s64)(total_ns - thread->throttle_mark_ns), now_ns - thread->blamed_until_ns);
}
