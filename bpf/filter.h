/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/*
 * Applies the --filter.* flags. The including file defines config.filter. That is constant, so the verifier removes the
 * code for each kind of filter that is not in use.
 */
#pragma once

#include "bpf/object.h"

struct {
    __uint(type, BPF_MAP_TYPE_HASH);
    __uint(max_entries, 1);
    __type(key, __u64);
    __type(value, __u8);
} filter SEC(".maps");

static __always_inline bool filter_has(enum filter_kind kind, __u64 id)
{
    __u64 key = FILTER_KEY(kind, id);

    return bpf_map_lookup_elem(&filter, &key);
}

static __always_inline bool filter_has_task(enum filter_kind kind, __u64 id, __u64 began_ns)
{
    __u64 key = FILTER_KEY(kind, id);
    __u8 *state = bpf_map_lookup_elem(&filter, &key);

    if (state && began_ns > config.filter.made_ns)
        *state = FILTER_ENDED;
    return state && *state == FILTER_IN_FORCE;
}

static __noinline bool filter_has_cgroup_of(const struct task_struct *task)
{
    const struct cgroup *cgroup = task_cgroup_by_helper(task, config.filter.cgroup_v1);

#pragma nounroll
    for (__u32 i = 0; i < CGROUP_LEVELS_MAX; i++) {
        __u64 id = cgroup_ancestor_id(cgroup, i);

        if (!id)
            break;
        if (filter_has(FILTER_CGROUP, id))
            return true;
    }
    return false;
}

/* Macros, so that an argument is evaluated only for a kind that is on. */
#define FILTER_PASSES_CPU(cpu) (!config.filter.by[FILTER_CPU] || filter_has(FILTER_CPU, cpu))
#define FILTER_PASSES(pid, process_began_ns, tid, thread_began_ns, task)                      \
    ((!config.filter.by[FILTER_PID] || filter_has_task(FILTER_PID, pid, process_began_ns)) && \
     (!config.filter.by[FILTER_TID] || filter_has_task(FILTER_TID, tid, thread_began_ns)) &&  \
     (!config.filter.by[FILTER_CGROUP] || filter_has_cgroup_of(task)))

static __always_inline bool filter_passes_cpu(void)
{
    return FILTER_PASSES_CPU(bpf_get_smp_processor_id());
}

static __always_inline bool filter_passes_task(const struct task_struct *task)
{
    return FILTER_PASSES(task->tgid, task->group_leader->start_time, task->pid, task->start_time, task);
}

static __always_inline bool filter_passes_current(void)
{
    if (!config.filter.any)
        return true;

    const struct task_struct *task = (void *)bpf_get_current_task();
    return FILTER_PASSES(bpf_get_current_pid_tgid() >> 32, BPF_CORE_READ(task, group_leader, start_time),
                         (__u32)bpf_get_current_pid_tgid(), BPF_CORE_READ(task, start_time), task);
}
