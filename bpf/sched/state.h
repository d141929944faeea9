/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* The maps of the sched object, and what all its parts ask of a task. */
#pragma once

#include "bpf/abi/sched.h"
#include "bpf/object.h"

CONFIG(struct sched_config);
SHARED_CUT_ARRAY(cpus, struct sched_cpu);

typedef struct thread thread_entry;

static __always_inline void thread_reset(thread_entry *thread)
{
    thread->switched_ns = 0;
    thread->wait_since_ns = 0;
    thread->slot_key = 0;
}

#include "bpf/filter.h"
#include "bpf/thread_table.h"

static __always_inline struct sched_cpu *this_cpu(void)
{
    return array_at(&cpus, bpf_get_smp_processor_id());
}

static __always_inline struct thread *thread_get(__u32 tid)
{
    struct thread *thread = thread_find(tid);

    return LIKELY(thread) ? thread : thread_add(tid);
}

static __noinline void thread_forget(__u32 tid)
{
    struct thread *thread = thread_find(tid);

    if (thread)
        thread_release(thread, tid);
}

/* Whether the last switch seen of a thread is the one that took it off its CPU. */
static __always_inline bool thread_was_seen_leaving(const struct thread *thread, const struct task_struct *task)
{
    return thread->off_state != OFF_NOT && thread->switches == task_switches(task);
}

/* Some kernels leave a few switches unreported. The stamps would then span time on the CPU. */
static __always_inline bool thread_missed_a_switch(const struct thread *thread, const struct task_struct *task)
{
    return !thread_was_seen_leaving(thread, task) && is_current(thread->switched_ns);
}

static __noinline bool is_wanted_by_filter(const struct task_struct *task)
{
    return filter_passes_cpu() && filter_passes_task(task);
}

/* Stamps are kept for every thread, so that one that moves into the filter brings no stale ones along. */
static __always_inline bool is_wanted(const struct task_struct *task)
{
    return !config.filter.any || is_wanted_by_filter(task);
}

static __always_inline enum priority priority_of(const struct task_struct *task)
{
    int prio = task->prio;
    __u32 policy = task->policy;

    if (UNLIKELY(prio < MAX_RT_PRIO))
        return PRIORITY_REALTIME;
    return prio > DEFAULT_PRIO || policy == SCHED_BATCH || policy == SCHED_IDLE ? PRIORITY_LOW : PRIORITY_NORMAL;
}

static __always_inline void note_task(struct task_note *note, const struct task_struct *task, __u32 slot)
{
    __builtin_memcpy(note->comm, task->comm, sizeof(note->comm));
    note->pid = task->tgid;
    note->tid = task->pid;
    note->slot = (__u16)slot;
    note->policy = (__u8)task->policy;
    note->prio = (__u8)(task->prio + 1);
}
