/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/*
 * Finds a task's account: the culprit that its time on a CPU counts for, with a flag if its cgroup has asked to go
 * last. User space decides which cgroups have a slot, and any other cgroup counts under its nearest ancestor that has
 * one. A kernel thread in the root cgroup counts under its family instead.
 *
 * The search is slow, so each thread caches the answer. The cache is valid until the thread changes cgroup, or a
 * global number, the epoch, changes. The epoch changes when user space changes the slots, when a scan notices a new
 * value of cpu.idle (runnable.h), and at least every 30 s. Each search marks the names that it passes, so user space
 * learns which cgroups run at no cost to a switch.
 */
#pragma once

#include "bpf/sched/family.h"
#include "bpf/sched/slot_row.h"

#define GOES_LAST_NICE 10

/* From a cgroup's id to its slot, GOES_LAST, and the number of its name. */
struct {
    __uint(type, BPF_MAP_TYPE_HASH);
    __uint(map_flags, BPF_F_NO_PREALLOC); /* only user space adds to it */
    __uint(max_entries, 1);
    __type(key, __u64);
    __type(value, __u32);
} cgroup_slots SEC(".maps");

SHARED_ARRAY(has_run, __u64); /* by the number of a name; user space clears it */

__noinline int slot_search(__u64 cgroup_address)
{
    const struct cgroup *cgroup = (const void *)cgroup_address;
    __u32 flags = 0;

    /* Before 6.8 the verifier walks even a global function that is never called, and lockdown forbids these reads. */
    if (!config.n_slots)
        return SLOT_UNKNOWN;
#pragma nounroll
    for (__u32 i = 0; i < CGROUP_LEVELS_MAX; i++) {
        __u64 id = cgroup_ancestor_id(cgroup, i);
        const __u32 *entry = id ? bpf_map_lookup_elem(&cgroup_slots, &id) : NULL;

        if (!id)
            break;
        if (!entry)
            continue;

        __u32 value = *entry;
        __u64 *mark = array_at(&has_run, value >> NAME_NUMBER_SHIFT);
        if (mark)
            *mark = true;
        flags |= value & GOES_LAST;
        if (value & (GOES_LAST - 1))
            return (int)((__u16)value | flags);
    }
    return (int)(SLOT_OTHER | flags);
}

/* Whether a group of the cpu controller, or one above it, has cpu.idle set. */
__noinline int group_is_idle(__u64 group_address)
{
    const struct task_group *group = (const void *)group_address;

    if (!config.n_slots) /* as above */
        return false;
#pragma nounroll
    for (int level = 0; level < CGROUP_LEVELS_MAX && group; level++) {
        if (bpf_core_field_exists(group->idle) && BPF_CORE_READ(group, idle) > 0)
            return true;
        group = bpf_core_field_exists(group->idle) ? BPF_CORE_READ(group, parent) : NULL;
    }
    return false;
}

static __noinline __u32 account_search(const struct task_struct *task)
{
    const struct cgroup *cgroup = task_cgroup_by_helper(task, config.cgroup_v1);
    const struct task_group *group = NULL;

    if (task->flags & PF_KTHREAD && !cgroup_parent_by_helper(cgroup)) {
        union family_name comm = comm_of(task);

        return CULPRIT_FIRST_FAMILY + (__u32)family_of_comm(comm.words[0], comm.words[1]);
    }
    if (bpf_core_field_exists(group->idle))
        group = BPF_CORE_READ(task, sched_task_group);
    return (__u32)slot_search((__u64)cgroup) | (__u32)group_is_idle((__u64)group) * GOES_LAST;
}

/* The cgroup's address takes two loads fewer than its id. It can be reused only once that cgroup has been removed. */
static __always_inline __u32 account_key_of(const struct task_struct *task)
{
    __u64 cgroup = config.cgroup_v1 ? (__u64)task_cgroup_by_helper(task, true) : identity_of(task->cgroups->dfl_cgrp);

    return (__u32)cgroup + policy.epoch;
}

/* The task as a culprit, with GOES_LAST if its cgroup has asked for that. `thread` caches it, and may be NULL. */
static __always_inline __u32 account_of(const struct task_struct *task, struct thread *thread)
{
    if (!config.n_slots)
        return SLOT_UNKNOWN;
    if (UNLIKELY(!thread))
        return (__u16)account_search(task);

    __u32 key = account_key_of(task);
    /* A kernel thread gets its name only after it has first run. */
    if (task->flags & PF_KTHREAD)
        key += (__u32)(comm_of(task).words[0] * 0x9e3779b97f4a7c15 >> 32);
    if (UNLIKELY(thread->account_key != key)) {
        thread->account_key = key;
        thread->account = (__u16)account_search(task);
    }
    return thread->account;
}

static __always_inline __u32 account_culprit(__u32 account)
{
    return account & (GOES_LAST - 1);
}

static __always_inline __u32 account_slot(__u32 account)
{
    return account_culprit(account) < CULPRIT_FIRST_FAMILY ? account_culprit(account) : SLOT_KERNEL;
}

/* The label of the host-wide histogram. It is "low" for any weight below the default. */
static __always_inline enum priority priority_of(const struct task_struct *task, __u32 account)
{
    int prio = task->prio;
    __u32 policy_number = task->policy;

    if (UNLIKELY(prio < MAX_RT_PRIO))
        return PRIORITY_REALTIME;
    return prio > DEFAULT_PRIO || policy_number == SCHED_BATCH || policy_number == SCHED_IDLE || account & GOES_LAST
               ? PRIORITY_LOW
               : PRIORITY_NORMAL;
}

/* The task as a victim: its slot, with GOES_LAST if it has so clearly asked to go last that nobody is to blame. */
static __always_inline __u32 victim_of(const struct task_struct *task, __u32 account, enum priority priority)
{
    bool goes_last = UNLIKELY(priority == PRIORITY_LOW) &&
                     (account & GOES_LAST || task->prio >= NICE_TO_PRIO(GOES_LAST_NICE) || task->policy == SCHED_IDLE);

    return account_slot(account) | (goes_last ? GOES_LAST : 0);
}

static __always_inline __u32 victim_slot(__u32 victim)
{
    return victim & (GOES_LAST - 1);
}

/* A cgroup's histogram has one bucket for every four of the host's. Both have bounds at the powers of two. */
static __always_inline __u64 slot_bucket(__u64 host_bucket)
{
    __u64 bucket = (host_bucket + 3) / 4 - (SLOT_FLOOR_LOG2 - HIST_FLOOR_LOG2);

    OPAQUE(bucket);
    if (LIKELY(bucket < SLOT_BUCKETS))
        return bucket;
    return (__s64)bucket < 0 ? 0 : SLOT_BUCKETS - 1;
}
