/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* A wait histogram and the time on a CPU, for each process, thread or thread name. Only --report.by switches it on. */
#pragma once

#include "bpf/sched/slot.h"

struct {
    __uint(type, BPF_MAP_TYPE_HASH);
    __uint(max_entries, 1);
    __type(key, union task_key);
    __type(value, struct task_waits);
} by_task SEC(".maps");

static const struct task_waits no_waits SEC(".rodata.empty");

static __noinline struct task_waits *by_task_find(struct sched_cpu *cpu, const struct task_struct *task)
{
    union task_key key = {0};

    /* The helper stops at the name's end. Older kernels leave the rest of a longer name behind that. */
    if (config.task_is_name)
        bpf_probe_read_kernel_str(key.comm, sizeof(key.comm), task->comm);
    else
        key.id = config.task_is_process ? task->tgid : task->pid;

    struct task_waits *waits = bpf_map_lookup_elem(&by_task, &key);
    if (!waits) {
        bpf_map_update_elem(&by_task, &key, &no_waits, BPF_NOEXIST);
        waits = bpf_map_lookup_elem(&by_task, &key);
    }
    if (!waits) {
        cpu->drops.count[DROP_REPORT_TABLE_FULL]++;
        return NULL;
    }
    /* A process goes by its main thread's name. */
    __builtin_memcpy(waits->comm, (config.task_is_process ? task->group_leader : task)->comm, sizeof(waits->comm));
    return waits;
}

static __noinline void by_task_count(struct sched_cpu *cpu, const struct task_struct *task, __u64 host_bucket,
                                     __u64 wait_ns)
{
    struct task_waits *waits = by_task_find(cpu, task);

    if (!waits)
        return;
    ATOMIC_ADD(waits->buckets[slot_bucket(host_bucket)], 1);
    ATOMIC_ADD(waits->sum_ns, wait_ns);
}

static __noinline void by_task_count_slice(struct sched_cpu *cpu, const struct task_struct *task, __u64 slice_ns)
{
    struct task_waits *waits = by_task_find(cpu, task);

    if (waits)
        ATOMIC_ADD(waits->oncpu_ns, slice_ns);
}
