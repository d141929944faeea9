/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* What the parts of the stacks object share. */
#pragma once

#include "bpf/abi/stacks.h"
#include "bpf/object.h"

CONFIG(struct stacks_config);
SHARED_ARRAY(cpus, struct stacks_cpu);

#include "bpf/filter.h"

volatile struct profile_request request SEC(".data.request") = {.by_time = true};

#define HASH_MAP(name, key_type, value_type, entries, flags) \
    struct {                                                 \
        __uint(type, BPF_MAP_TYPE_HASH);                     \
        __uint(map_flags, flags);                            \
        __uint(max_entries, entries);                        \
        __type(key, key_type);                               \
        __type(value, value_type);                           \
    } name SEC(".maps")

HASH_MAP(totals, __u64, struct stack_total, PROFILE_STACKS_MAX, 0);
HASH_MAP(blocks, __u32, struct block, PROFILE_THREADS_MAX, 0);
HASH_MAP(processes, __u32, __u32, PROFILE_PROCESSES_MAX, 0); /* by pid: whether the exporter is to read its mappings */

/* The exporter polls this, and looks through "processes" when it has changed. */
volatile __u64 n_requests SEC(".data");

static __always_inline struct stacks_cpu *this_cpu(void)
{
    return array_at(&cpus, bpf_get_smp_processor_id());
}

/* A second walk can sleep, and a context switch would then overwrite its CPU's row. So it has a row of its own. */
struct {
    __uint(type, BPF_MAP_TYPE_ARRAY);
    __uint(max_entries, 1);
    __type(key, __u32);
    __type(value, struct stacks_cpu);
} rewalk_row SEC(".maps");

static __always_inline struct stacks_cpu *walk_row(__u32 is_rewalk)
{
    return is_rewalk ? array_at(&rewalk_row, 0) : this_cpu();
}

/* Lists a process. With `again`, asks for its mappings to be read even if they have been. */
static __always_inline void ask_for_mappings(struct stacks_cpu *cpu, __u32 pid, bool again)
{
    __u32 *is_wanted = bpf_map_lookup_elem(&processes, &pid), yes = true;

    if (is_wanted && (*is_wanted || !again))
        return;
    if (is_wanted)
        *is_wanted = true;
    else if (bpf_map_update_elem(&processes, &pid, &yes, BPF_NOEXIST) < 0 && !bpf_map_lookup_elem(&processes, &pid))
        cpu->unlisted_processes++;
    ATOMIC_ADD(n_requests, 1);
}
