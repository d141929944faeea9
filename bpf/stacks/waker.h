/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/*
 * Finds who ends a block. sched_waking fires in the waker's context, so the waker is the current task, unless that has
 * been interrupted. Kernels differ in where they keep that fact, and none keeps which interrupt it is. So programs at
 * the entries and exits of interrupts note it, and are attached only for a profile that asks for wakers.
 */
#pragma once

#include "bpf/stacks/state.h"

HASH_MAP(wakes, struct wake, __u64, PROFILE_WAKES_MAX, 0); /* time by stack and waker */

static __always_inline struct interrupt_note *interrupts_in_progress(void)
{
    struct stacks_cpu *cpu = this_cpu();

    return cpu ? &cpu->in_progress : NULL;
}

/* An exit can go unreported, but no interrupt outlasts a context switch. */
static __always_inline void forget_interrupts(struct stacks_cpu *cpu)
{
    cpu->in_progress = (struct interrupt_note){0};
}

/* The innermost comes first: a timer can run in a softirq or a handler, and a handler can interrupt a softirq. */
static __always_inline void describe_waker(const struct interrupt_note *interrupt, struct waker *ret)
{
    const struct task_struct *task = (const void *)bpf_get_current_task();
    const struct irqaction *handler = (const void *)interrupt->handler;
    __u64 ids = bpf_get_current_pid_tgid();

    if (interrupt->in_timer) {
        ret->kind = WAKER_TIMER;
    } else if (handler) {
        ret->kind = WAKER_HANDLER;
        bpf_probe_read_kernel_str(ret->name, sizeof(ret->name), BPF_CORE_READ(handler, name));
    } else if (interrupt->softirq != 0) {
        ret->kind = WAKER_SOFTIRQ;
        ret->tid = interrupt->softirq - 1;
    } else if (ids == 0) {
        ret->kind = WAKER_INTERRUPT; /* the idle task itself wakes nobody */
    } else {
        ret->kind = WAKER_TASK;
        ret->cgroup_id = cgroup_id_by_helper(task_cgroup_by_helper(task, config.cgroup_v1));
        ret->pid = (__u32)(ids >> 32);
        ret->tid = (__u32)ids;
        bpf_get_current_comm(ret->name, sizeof(ret->name));
    }
}

static __always_inline void note_waker(const struct task_struct *woken)
{
    __u32 tid = woken->pid;
    struct block *block = bpf_map_lookup_elem(&blocks, &tid);
    const struct interrupt_note *interrupt = interrupts_in_progress();

    if (block && interrupt && block->since_ns != 0 && block->waker.kind == WAKER_NONE)
        describe_waker(interrupt, &block->waker);
}

/* Returns false if the block's time is to count without its waker. */
static __always_inline bool add_with_waker(struct stacks_cpu *cpu, const struct block *block, __u64 ns)
{
    if (block->waker.kind == WAKER_NONE || block->key == 0)
        return false;

    const struct wake wake = {block->key, block->waker};
    __u64 *total_ns = bpf_map_lookup_elem(&wakes, &wake), none = 0;
    if (!total_ns) {
        bpf_map_update_elem(&wakes, &wake, &none, BPF_NOEXIST);
        total_ns = bpf_map_lookup_elem(&wakes, &wake);
    }
    if (total_ns)
        ATOMIC_ADD(*total_ns, ns);
    else
        cpu->unlisted_wakers++;
    return total_ns;
}

SEC("tp_btf/sched_waking")
int waker_waking(const __u64 *args)
{
    note_waker((void *)args[0]);
    return 0;
}

#define NOTE_INTERRUPT(name, tracepoint, field, value)          \
    SEC("tp_btf/" tracepoint)                                   \
    int name(const __u64 *args)                                 \
    {                                                           \
        struct interrupt_note *note = interrupts_in_progress(); \
                                                                \
        if (note)                                               \
            note->field = value;                                \
        return 0;                                               \
    }

NOTE_INTERRUPT(waker_timer_in, "hrtimer_expire_entry", in_timer, true)
NOTE_INTERRUPT(waker_timer_out, "hrtimer_expire_exit", in_timer, false)
NOTE_INTERRUPT(waker_hard_in, "irq_handler_entry", handler, args[1])
NOTE_INTERRUPT(waker_hard_out, "irq_handler_exit", handler, 0)
NOTE_INTERRUPT(waker_soft_in, "softirq_entry", softirq, (__u32)args[0] + 1)
NOTE_INTERRUPT(waker_soft_out, "softirq_exit", softirq, 0)
