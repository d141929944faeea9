/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/*
 * Tells whether the current thread has left a user call without returning, as by longjmp. The kernel reports no such
 * exit, so the evidence is the thread's stack:
 *
 * - The stack pointer is above the call's frame, on the same stack.
 * - Or the call's return address is gone. The uretprobe has replaced that with the address of the kernel's trampoline,
 *   which stays in place for as long as the call lasts. This finds a thread that has since gone deeper than the call.
 *
 * Only the thread itself can read its stack on Linux 5.10. When in doubt, the call counts as still in progress.
 */
#pragma once

#include "bpf/object.h"

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

struct xol_area {
    unsigned long vaddr; /* a page that starts with the trampoline */
};

struct uprobes_state {
    struct xol_area *xol_area;
};

struct mm_struct___uprobes {
    struct uprobes_state uprobes_state;
};

struct return_instance {
    unsigned long stack, orig_ret_vaddr;
};

struct uprobe_task {
    struct return_instance *return_instances; /* the innermost first */
};

struct task_struct___user {
    void *stack;
    struct mm_struct___uprobes *mm;
    struct uprobe_task *utask;
    unsigned long sas_ss_sp, sas_ss_size; /* the alternate signal stack */
};

#pragma clang attribute pop

#define TRAMPOLINE_BYTES 64
#define STACK_BYTES_MAX (8 << 20) /* two addresses that are further apart are taken to be on different stacks */
#define SEARCH_WORDS_MAX 512
#define SIGNATURE_BITS 16 /* arm64 may sign a return address in its top bits */

/* Where a thread's user registers are saved in its kernel stack. bpf_task_pt_regs needs Linux 5.15. */
__u64 user_regs_offset SEC(".data") = 0;

struct user_state {
    __u64 sp, ip, link_register;
    __u64 trampoline;
    __u64 signal_stack, signal_stack_size;
};

/* A uprobe's context is those saved registers. */
static __always_inline void user_regs_locate(const struct pt_regs *regs)
{
    const struct task_struct___user *task;

    if (LIKELY(user_regs_offset != 0))
        return;

    const void *pointer = regs;
    task = (const void *)bpf_get_current_task();
    /* Reading the pointer through a helper makes it a number for the verifier. */
    user_regs_offset = read_word((__u64)&pointer, 0) - (__u64)BPF_CORE_READ(task, stack);
}

static __always_inline __u64 read_user_word(__u64 address, __u64 fallback)
{
    __u64 word;

    return bpf_probe_read_user(&word, sizeof(word), (const void *)address) == 0 ? word : fallback;
}

/*
 * What shows, later, that a thread is still in this call's entry: the return address on arm64, and the function's own
 * address on x86. Reading the return address from x86's stack would add half to the cost of each call.
 */
static __always_inline __u64 user_entry_mark(const struct pt_regs *regs)
{
    __u64 mark;

    if (!regs_are_arm64(regs))
        return regs->ip;
    mark = regs->regs[30];
    OPAQUE(mark);
    return mark;
}

/* Returns false if the stack proves nothing now, as while the thread is in the trampoline. */
static __always_inline bool user_state_read(struct user_state *state)
{
    const struct task_struct___user *task = (const void *)bpf_get_current_task();
    const struct pt_regs *regs = (const void *)((const char *)BPF_CORE_READ(task, stack) + user_regs_offset);

    if (user_regs_offset == 0 || !bpf_core_field_exists(struct uprobes_state, xol_area))
        return false;
    state->trampoline = BPF_CORE_READ(task, mm, uprobes_state.xol_area, vaddr);
    state->signal_stack = BPF_CORE_READ(task, sas_ss_sp);
    state->signal_stack_size = BPF_CORE_READ(task, sas_ss_size);
    state->sp = BPF_CORE_READ(regs, sp);
    if (regs_are_arm64(regs)) {
        state->ip = BPF_CORE_READ(regs, pc);
        state->link_register = BPF_CORE_READ(regs, regs[30]);
    } else {
        state->ip = BPF_CORE_READ(regs, ip);
    }
    return state->trampoline != 0 && state->ip - state->trampoline >= TRAMPOLINE_BYTES;
}

/* Whether the kernel is busy with this call's entry or return, when the trampoline's address need not be in place. */
static __always_inline bool user_call_is_in_trap(const struct user_state *state, __u64 frame, __u16 mark)
{
    if (regs_are_arm64(NULL))
        return state->sp == frame && ((__u16)state->link_register == mark || (__u16)state->ip == mark);
    if (state->sp != frame + sizeof(__u64))
        return state->sp == frame && (__u16)state->ip == mark;

    /* Newer kernels take a call off this list before they report its return. */
    const struct task_struct___user *task = (const void *)bpf_get_current_task();
    const struct return_instance *innermost = BPF_CORE_READ(task, utask, return_instances);
    return BPF_CORE_READ(innermost, stack) != frame || BPF_CORE_READ(innermost, orig_ret_vaddr) == state->ip;
}

static __always_inline bool is_trampoline(__u64 address, __u64 trampoline)
{
    return (address ^ trampoline) << SIGNATURE_BITS == 0;
}

/* An arm64 function saves its return address anywhere in its frame. This is global so that it is verified once. */
__noinline int stack_may_hold(__u64 sp, __u64 frame, __u64 trampoline)
{
#pragma nounroll
    for (int i = 0; i < SEARCH_WORDS_MAX; i++) {
        frame -= sizeof(__u64);
        OPAQUE(frame);
        if (frame < sp)
            return false;
        if (is_trampoline(read_user_word(frame, trampoline), trampoline))
            return true;
    }
    return true;
}

static __always_inline bool is_on_signal_stack(const struct user_state *state, __u64 address)
{
    return address - state->signal_stack < state->signal_stack_size;
}

/* `frame` is what the stack pointer was at the call's entry. */
static __always_inline bool user_call_is_left(const struct user_state *state, __u64 frame)
{
    bool began_in_handler = is_on_signal_stack(state, frame);

    if (began_in_handler != is_on_signal_stack(state, state->sp)) {
        if (began_in_handler)
            return true;
    } else if (state->sp > frame && state->sp - frame < STACK_BYTES_MAX) {
        return true;
    }
    if (!regs_are_arm64(NULL))
        return read_user_word(frame, state->trampoline) != state->trampoline;
    return frame - state->sp <= SEARCH_WORDS_MAX * sizeof(__u64) &&
           !is_trampoline(state->link_register, state->trampoline) &&
           !stack_may_hold(state->sp, frame, state->trampoline);
}
