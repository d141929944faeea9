/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/*
 * Adds up blocked time by the kernel function in which a task blocked. The task's stack is unwound at its switch-in,
 * because only then is it known that the block was long enough to count.
 */
#pragma once

#include "bpf/sched/state.h"

struct {
    __uint(type, BPF_MAP_TYPE_HASH);
    __uint(max_entries, 1);
    __type(key, struct site);
    __type(value, __u64);
} sites SEC(".maps");

static __noinline void sites_count(const struct task_struct *task, __u64 blocked_ns)
{
    struct site site = {0};
    __u64 zero = 0;

    /* For another task than the current one, the kernel leaves the scheduler's own frames out. */
    bpf_get_task_stack((struct task_struct *)task, site.frames, sizeof(site.frames), 0);

    __u64 *total_ns = bpf_map_lookup_elem(&sites, &site);
    if (!total_ns) {
        if (bpf_map_update_elem(&sites, &site, &zero, BPF_NOEXIST) < 0 && !bpf_map_lookup_elem(&sites, &site))
            site = (struct site){0};
        total_ns = bpf_map_lookup_elem(&sites, &site);
    }
    if (total_ns)
        ATOMIC_ADD(*total_ns, blocked_ns);
}
