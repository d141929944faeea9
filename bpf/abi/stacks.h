/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* The layouts that stacks.bpf.c shares with its collector. */
#pragma once

#include "bpf/abi/common.h"

/* Chosen so that a stack, with the hash map's own overhead, fits in an allocation of 1 KiB. */
#define KERNEL_FRAMES 52
#define USER_FRAMES 60

#define PROFILE_STACKS_MAX 8192
#define PROFILE_THREADS_MAX 32768
#define PROFILE_PROCESSES_MAX 2048

struct stacks_config {
    struct filter_config filter;
    bool switch_has_state;
    bool cgroup_v1;
    bool user_frames;
};

/* What to record. User space writes it before it attaches the program. */
struct profile_request {
    __u64 cgroup_id; /* only this cgroup and its descendants, or 0 for all */
    __u64 min_block_ns;
    __u64 sample_below; /* a switch is taken if a random 32-bit number is below this */
    __u32 pid;          /* only this process, or 0 for all */
    __u32 by_time;      /* whether to sum time off the CPU, or else to count switches */
};

/* Innermost frames first, and zeros after the last. */
struct stack {
    __u64 cgroup_id;
    __u32 pid; /* only where there are user frames */
    __u32 off_state;
    char comm[16];
    __u64 kernel[KERNEL_FRAMES];
    __u64 user[USER_FRAMES];
};

/* A value of "totals", whose key is a hash of the stack and never 0. */
struct stack_total {
    __u64 value;
    struct stack stack;
};

/* A value of "blocks", by tid. */
struct block {
    __u64 since_ns; /* 0 while the thread runs */
    __u64 key;      /* 0 if its stack was lost */
};

struct stacks_cpu {
    struct drops drops;
    __u64 lost_value;
    __u64 unlisted_processes;
    __u64 key; /* of the scratch stack */
    struct stack_total scratch;
} ROW_ALIGNED;
