/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/*
 * Attached only while a profile is taken. A stack is unwound at switch-out, because only the current task's user stack
 * can be read.
 *
 * The kernel's stack map now and then gives two stacks the same id. Here a stack is stored whole under its hash and
 * compared on every hit, so one that collides or does not fit is counted as lost, and never merged.
 */
#include "bpf/stacks/unwind.h"
#include "bpf/stacks/waker.h"

HASH_MAP(totals, __u64, struct stack_total, PROFILE_STACKS_MAX, 0);

#define STACK_WORDS (sizeof(struct stack) / sizeof(__u64))

static __noinline bool is_in_cgroup(const struct cgroup *cgroup, __u64 id)
{
#pragma nounroll
    for (__u32 i = 0; i < CGROUP_LEVELS_MAX; i++) {
        __u64 ancestor = cgroup_ancestor_id(cgroup, i);

        if (!ancestor)
            break;
        if (ancestor == id)
            return true;
    }
    return false;
}

static __always_inline bool is_taken(const struct task_struct *task)
{
    return (request.pid == 0 || request.pid == (__u32)task->tgid) && bpf_get_prandom_u32() < request.sample_below &&
           filter_passes_cpu() && filter_passes_task(task) &&
           (request.cgroup_id == 0 || is_in_cgroup(task_cgroup_by_helper(task, config.cgroup_v1), request.cgroup_id));
}

/* Finds or adds this CPU's scratch stack, and leaves its key in the row. Global, to be verified only once. */
__noinline int intern_stack(void)
{
    struct stacks_cpu *cpu = this_cpu();
    __u64 key = 0, difference = 0;

    if (!cpu)
        return 0;

    const __u64 *words = (const __u64 *)&cpu->scratch.stack;
#pragma nounroll
    for (__u32 i = 0; i < STACK_WORDS; i += 4)
        key = ((key << 23 | key >> 41) ^ words[i] ^ words[i + 1] * 0xff51afd7ed558ccd ^
               words[i + 2] * 0xc4ceb9fe1a85ec53 ^ words[i + 3] * 0xbf58476d1ce4e5b9) *
              0x9e3779b97f4a7c15;
    key |= 1;

    const struct stack_total *total = bpf_map_lookup_elem(&totals, &key);
    if (!total) {
        bpf_map_update_elem(&totals, &key, &cpu->scratch, BPF_NOEXIST);
        if (cpu->scratch.stack.pid != 0)
            ask_for_mappings(cpu, cpu->scratch.stack.pid, false);
        total = bpf_map_lookup_elem(&totals, &key);
    }
    if (!total)
        return 0;
#pragma nounroll
    for (__u32 i = 0; i < STACK_WORDS; i++)
        difference |= words[i] ^ ((const __u64 *)&total->stack)[i];
    cpu->key = difference == 0 ? key : 0;
    return 0;
}

/* Returns the stack's key, or 0. */
static __always_inline __u64 take_stack(struct stacks_cpu *cpu, const __u64 *args, __u32 state)
{
    const struct task_struct *task = (void *)args[1];
    struct stack *stack = &cpu->scratch.stack;

    if (bpf_get_stack((void *)args, stack->kernel, sizeof(stack->kernel), 0) <= 0)
        return 0;
    if (config.user_frames)
        unwind_user_stack(cpu, args);
    stack->cgroup_id = cgroup_id_by_helper(task_cgroup_by_helper(task, config.cgroup_v1));
    stack->off_state = task_is_blocked(task) ? blocked_state(task, state) : OFF_RUNNABLE;
    __builtin_memcpy(stack->comm, task->comm, sizeof(stack->comm));
    cpu->key = 0;
    intern_stack();
    return cpu->key;
}

static __always_inline void add(struct stacks_cpu *cpu, __u64 key, __u64 value)
{
    struct stack_total *total = bpf_map_lookup_elem(&totals, &key);

    if (total) {
        ATOMIC_ADD(total->value, value);
    } else {
        cpu->lost_value += value;
        cpu->drops.count[DROP_STACK_LOST]++;
    }
}

static __always_inline void switch_out(struct stacks_cpu *cpu, const __u64 *args, __u64 now_ns)
{
    const struct task_struct *task = (void *)args[1];
    __u32 state = config.switch_has_state ? (__u32)args[3] : task_live_state(task), tid = task->pid;
    struct block *earlier = request.by_time ? bpf_map_lookup_elem(&blocks, &tid) : NULL;

    if (earlier && earlier->since_ns != 0) { /* its switch-in was not reported */
        cpu->drops.count[DROP_UNPAIRED] += is_current(earlier->since_ns);
        earlier->since_ns = 0;
    }
    if (state & TASK_DEAD) {
        bpf_map_delete_elem(&blocks, &tid);
        return;
    }
    if (!is_taken(task))
        return;

    struct block block = {.since_ns = now_ns, .key = take_stack(cpu, args, state)};
    if (!request.by_time)
        add(cpu, block.key, 1);
    else if (earlier)
        *earlier = block;
    else if (bpf_map_update_elem(&blocks, &tid, &block, BPF_NOEXIST) < 0)
        cpu->drops.count[DROP_THREAD_TABLE_FULL]++;
}

SEC("tp_btf/sched_switch")
int profile_switch(const __u64 *args)
{
    const struct task_struct *prev = (void *)args[1], *next = (void *)args[2];
    struct stacks_cpu *cpu = this_cpu();
    __u64 now_ns = bpf_ktime_get_ns();
    __u32 tid = next->pid;

    if (!cpu || !is_measuring())
        return 0;
    forget_interrupts(cpu);
    if (prev->pid != 0)
        switch_out(cpu, args, now_ns);

    struct block *block = request.by_time ? bpf_map_lookup_elem(&blocks, &tid) : NULL;
    if (block) {
        if (is_sample(&cpu->drops, block->since_ns, now_ns) && now_ns - block->since_ns >= request.min_block_ns &&
            !add_with_waker(cpu, block, now_ns - block->since_ns))
            add(cpu, block->key, now_ns - block->since_ns);
        block->since_ns = 0;
    }
    return 0;
}
