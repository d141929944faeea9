/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* The layouts that the sched_ext object shares with its collector. */
#pragma once

#include "bpf/abi/common.h"

/* The kernel's ids of dispatch queues. A scheduler's own lack the top bit. Every CPU's local queue has the same id. */
#define DSQ_BUILTIN (1ULL << 63)
#define DSQ_GLOBAL (DSQ_BUILTIN | 1)
#define DSQ_LOCAL (DSQ_BUILTIN | 2)
#define DSQ_BYPASS (DSQ_BUILTIN | 3)
#define DSQ_REJECT (DSQ_BUILTIN | 4)
#define DSQ_RESCUE (DSQ_BUILTIN | 5)

#define QUEUES_MAX 64
#define QUEUES_RESERVED 3 /* the first histograms are for DSQ_GLOBAL, DSQ_LOCAL and DSQ_BYPASS, in that order */
#define QUEUE_OTHER QUEUES_MAX

/* Turns an id into its key, and back. 0 is a common id, so the key 0 stands for one that the kernel never uses. */
#define QUEUE_KEY(id) (~(id))

/* The only value in the map "queues": the key of each histogram's queue, or 0. A key never changes once it is set. */
struct queue_table {
    __u64 keys[QUEUES_MAX];
};

#define INSERTION_ARGUMENTS_MAX 12

/* Where the kernel's insertion function has each argument. */
struct insertion_arguments {
    __u32 queue, task, flags;
};

struct sched_ext_config {
    struct filter_config filter;
    __u32 thread_mask;
    struct insertion_arguments arguments;
};

/* A thread has an entry from its insertion into a queue until it runs. */
struct queued_thread {
    union thread_owner owner;
    __u32 displaced;
    __u16 switches;   /* task_switches() at the first insertion */
    bool was_running; /* it was being preempted, so one more switch is due */
    __u64 since_ns;
    __u64 queue, queue_since_ns;
    __u64 longest_queue, longest_ns; /* of its stays in earlier queues */
};

struct sched_ext_cpu {
    struct drops drops;
    __u64 unnamed; /* waits that went to QUEUE_OTHER */
    struct hist by_queue[QUEUES_MAX + 1];
} ROW_ALIGNED;
