/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* A wait histogram for each process or thread. Only --report.by switches it on. */
#pragma once

#include "bpf/sched/slot.h"

struct {
    __uint(type, BPF_MAP_TYPE_HASH);
    __uint(max_entries, 1);
    __type(key, __u32);
    __type(value, struct task_waits);
} by_task SEC(".maps");

static const struct task_waits no_waits SEC(".rodata.empty");

static __noinline void by_task_count(struct sched_cpu *cpu, const struct task_struct *task, __u64 host_bucket,
                                     __u64 wait_ns)
{
    __u32 id = config.task_is_process ? task->tgid : task->pid;
    struct task_waits *waits = bpf_map_lookup_elem(&by_task, &id);

    if (!waits) {
        bpf_map_update_elem(&by_task, &id, &no_waits, BPF_NOEXIST);
        waits = bpf_map_lookup_elem(&by_task, &id);
    }
    if (!waits) {
        cpu->drops.count[DROP_REPORT_TABLE_FULL]++;
        return;
    }
    /* A process goes by its main thread's name. */
    __builtin_memcpy(waits->comm, (config.task_is_process ? task->group_leader : task)->comm, sizeof(waits->comm));
    ATOMIC_ADD(waits->buckets[slot_bucket(host_bucket)], 1);
    ATOMIC_ADD(waits->sum_ns, wait_ns);
}
