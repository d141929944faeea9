/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/*
 * Finds how much of a wait a CPU quota held the task. The kernel has no event for a throttle, and a task can be
 * throttled while it waits. But each cgroup's queue on each CPU keeps a running total of its throttled time. So the
 * start of a wait notes that total (the "mark"), and its growth by the end of the wait is the throttled time.
 *
 * The total does not say where in the wait the throttle lay, which blame needs. For that, a switch that takes a task
 * off a throttled queue notes when the throttle began.
 */
#pragma once

#include "bpf/sched/state.h"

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

/* A hash of the queue's address. It is never 0, and leaves room for QUEUE_HELD. */
static __always_inline __u16 queue_id_of(__u64 identity)
{
    return (__u16)((__u32)identity * 0x9e3779b1U >> 18 << 2 | 2);
}

static __always_inline __u16 queue_id(const struct cfs_rq *queue)
{
    return queue_id_of(identity_of(queue));
}

/* A pointer that was computed has no type for the verifier, and can be followed only with a helper. */
#define FIELD(pointer, field, by_helper) ((by_helper) ? BPF_CORE_READ(pointer, field) : (pointer)->field)

/* Before 6.6 there is only the PELT clock, which runs slow while a busy CPU is below its top frequency. */
static __always_inline __u64 throttles_ended_ns(const struct cfs_rq *queue, bool by_helper)
{
    if (bpf_core_field_exists(queue->throttled_clock_self_time))
        return FIELD(queue, throttled_clock_self_time, by_helper);
    if (bpf_core_field_exists(queue->throttled_clock_pelt_time))
        return FIELD(queue, throttled_clock_pelt_time, by_helper);
    return FIELD(queue, throttled_clock_task_time, by_helper);
}

/* For a queue on `cpu` that is throttled now. The scheduler's clocks stand still between its events, so that gap is
 * added. */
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

static __always_inline struct throttle_note *throttle_note(struct sched_cpu *cpu, __u32 id)
{
    return &cpu->throttles[(id >> 12) % THROTTLE_NOTES];
}

static __always_inline void throttle_note_down(struct sched_cpu *cpu, __u32 id, __u64 began_ns, __u64 total_before_ns)
{
    struct throttle_note *note = throttle_note(cpu, id);
    __u64 resumed_ns = note->began_ns + (total_before_ns - note->total_before_ns);

    if (note->queue != id)
        resumed_ns = 0;
    else if (note->total_before_ns == total_before_ns) /* the same throttle again */
        resumed_ns = note->resumed_ns;
    *note = (struct throttle_note){began_ns, total_before_ns, resumed_ns, id};
    cpu->last_throttle_ns = began_ns;
}

static __noinline void throttle_mark_held(struct thread *thread, const struct task_struct *task, __u64 now_ns,
                                          bool at_switch)
{
    struct sched_cpu *cpu = array_at(&cpus, task_cpu(task));

    if (!cpu)
        return;

    __u64 so_far_ns = throttle_so_far_ns(task->se.cfs_rq, cpu, now_ns, false);
    if (at_switch) /* only a CPU itself writes its notes */
        throttle_note_down(cpu, thread->queue, now_ns - so_far_ns, thread->throttle_mark_ns);
    thread->queue |= QUEUE_HELD;
    thread->throttle_mark_ns += so_far_ns;
}

static __always_inline void throttle_mark(struct thread *thread, const struct task_struct *task, __u64 now_ns,
                                          bool at_switch)
{
    const struct cfs_rq *queue = quota_queue(task);

    if (!queue) {
        thread->queue = 0;
        return;
    }

    thread->queue = queue_id(queue);
    thread->throttle_mark_ns = throttles_ended_ns(queue, false);
    if (UNLIKELY(queue->throttle_count != 0))
        throttle_mark_held(thread, task, now_ns, at_switch);
}

/* Takes the mark on the queue that a migration is about to move the task to. Without a mark, only the notes help. */
static __always_inline void throttle_mark_destination(struct thread *thread, const struct task_struct *task,
                                                      __u32 cpu_number, __u64 now_ns)
{
    const struct cfs_rq *old = quota_queue(task), *queue;
    const struct sched_cpu *cpu = array_at(&cpus, cpu_number);

    thread->queue = 0;
    if (!config.n_slots || !old || !cpu || cpu->rq_identity == 0 ||
        task->sched_task_group->cfs_bandwidth.hierarchical_quota == -1)
        return;

    __u64 old_address = (__u64)BPF_CORE_READ(task, se.cfs_rq);
    if (config.queues_are_per_cpu)
        queue = (const void *)(old_address + (cpu->rq_identity - identity_of(old->rq)));
    else
        queue = (const void *)read_word((__u64)BPF_CORE_READ(task, sched_task_group, cfs_rq),
                                        (__s64)(cpu_number * sizeof(void *)));
    thread->queue = queue_id_of(identity_of(old) + ((__u64)queue - old_address));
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

/* Finds the throttled part of the wait from thread->blamed_until_ns to now, on `cpu`. Returns whether there is any. */
static __noinline bool throttle_find(const struct thread *thread, const struct task_struct *task, struct sched_cpu *cpu,
                                     __u64 now_ns, struct throttle *ret)
{
    const struct cfs_rq *queue = quota_queue_of_wait(thread, task);
    __u64 from_ns = thread->blamed_until_ns, mark_ns = thread->throttle_mark_ns;

    *ret = (struct throttle){.began_ns = now_ns};
    if (!queue)
        return false;

    __u32 id = queue_id(queue);
    const struct throttle_note *note = throttle_note(cpu, id);
    __u64 began_ns = note->queue == id && note->began_ns >= from_ns ? note->began_ns : cpu->last_throttle_ns;
    if ((thread->queue & ~QUEUE_HELD) != id) {
        /* It came to this queue in mid-wait, so its mark is of another. */
        if (note->queue != id)
            return false;
        began_ns = note->began_ns;
        mark_ns = note->total_before_ns + (from_ns > began_ns ? from_ns - began_ns : 0);
    } else if (thread->queue & QUEUE_HELD) {
        began_ns = from_ns;
    }

    __u64 length_ns = throttles_ended_ns(queue, false) +
                      (queue->throttle_count != 0 ? throttle_so_far_ns(queue, cpu, now_ns, false) : 0) - mark_ns;
    if ((__s64)length_ns <= 0)
        return false;
    if (length_ns > now_ns - from_ns)
        length_ns = now_ns - from_ns;

    __u64 earlier_ns = note->total_before_ns - mark_ns;
    if (note->queue == id && earlier_ns - 1 < length_ns && note->resumed_ns >= from_ns &&
        note->resumed_ns < note->began_ns && note->began_ns >= from_ns + earlier_ns) {
        __u64 latest_ns = now_ns - (length_ns - earlier_ns); /* the two clocks differ by a little */

        *ret = (struct throttle){length_ns, note->began_ns < latest_ns ? note->began_ns : latest_ns,
                                 length_ns - earlier_ns, note->resumed_ns};
        return true;
    }
    if (began_ns < from_ns)
        began_ns = from_ns;
    if (began_ns > now_ns - length_ns)
        began_ns = now_ns - length_ns;
    *ret = (struct throttle){length_ns, began_ns, length_ns, 0};
    return true;
}
