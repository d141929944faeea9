/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* The layouts that function.bpf.c shares with its collector. */
#pragma once

#include "bpf/abi/common.h"

#define FUNCTION_TARGETS_MAX 128
#define CALLS_MAX 64 /* calls in flight per thread, which is also the kernel's limit for uretprobes */

/*
 * Each target has its own copies of the programs. The collector finds this constant in a copy's instructions, and
 * writes the target's number into its low half.
 */
#define TARGET_NUMBER_PLACEHOLDER 0x5eed5eed00000000ULL

struct function_config {
    struct filter_config filter;
    __u32 thread_mask;
    __u64 return_trampoline; /* what an armed kretprobe leaves as the return address, or 0 if unknown */
};

/* A call's id holds the address of its stack frame, whether that is in user space, and the target's number. */
#define CALL_TARGET_MASK 0x7f
#define CALL_IN_USER_SPACE 0x80
#define CALL_FRAME_SHIFT 8

struct call {
    __u64 id;
    __u64 since_ns;
};

/* A thread's calls in flight: a stack from `bottom` up to `top`, both counted modulo CALLS_MAX. */
struct thread_calls {
    union thread_owner owner;
    __u32 displaced;
    __u32 bottom, top;
    __u32 evicted; /* calls that were pushed out at the bottom, and whose returns are still to come */
    __u32 users;   /* programs now using this entry: an interrupt can start one in the middle of another */
    struct call calls[CALLS_MAX];
    __u16 entry_marks[CALLS_MAX]; /* the low bits of each user call's user_entry_mark (bpf/left_calls.h) */
    __u8 is_left[CALLS_MAX];      /* the call seems to be over, and has been counted as lost */
} __attribute__((aligned(64)));

struct target_counters {
    __u64 hits;
    struct hist duration;
};

/* One CPU's row. Only as many elements of `targets` are allocated as there are targets. */
struct function_cpu {
    struct drops drops;
    struct target_counters targets[FUNCTION_TARGETS_MAX];
};
