/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* The records from which user space lists the longest waits, and finds who held the CPU during each. */
#pragma once

#include "bpf/abi/common.h"

/* What can take a CPU away from the task that is on it, without a context switch. */
enum taker {
    TAKER_INTERRUPT,
    TAKER_STEAL,
    N_TAKERS,
};

struct task_note {
    char comm[16];
    __u32 pid, tid; /* 0 for the idle task */
    __u16 slot;
    __u8 policy;
    __u8 prio; /* the kernel's, plus one: a deadline task has -1 */
};

/* An unbroken part of a wait on one CPU. Migrations and throttles divide a wait into parts. */
struct wait_part {
    __u64 from_ns, to_ns; /* on that CPU's task clock, which leaves out the taken time */
    __u64 taken_ns[N_TAKERS];
    __u64 cpu;
};

ABI_INLINE __u64 wait_part_ns(const struct wait_part *part)
{
    return part->to_ns - part->from_ns + part->taken_ns[TAKER_INTERRUPT] + part->taken_ns[TAKER_STEAL];
}

/*
 * Each CPU logs the tasks that held it. Every slice of LONG_SLICE_NS or more is logged. A shorter one is logged only if
 * it crosses a multiple of HOLD_SAMPLE_NS, and then stands for that much time. So the log reaches back half a second
 * at least.
 */
#define LONG_SLICE_NS 500000
#define HOLD_SAMPLE_NS (1ULL << 20)
#define HOLDS 1024

struct hold {
    __u64 until_ns; /* on the task clock */
    __u32 length;   /* in units of 2^HOLD_UNIT_SHIFT ns */
    struct task_note task;
};
#define HOLD_UNIT_SHIFT 10

/* A stall is a wait of STALL_MIN_NS or more. Each slot has a few records, for its longest since they were last read. */
#define STALL_MIN_NS 1000000
#define STALLS_PER_SLOT 4

struct stall {
    __u64 ended_ns;
    struct wait_part part; /* the longest */
    struct task_note task;
};

struct slot_stalls {
    __u64 wait_ns[STALLS_PER_SLOT]; /* 0 while that record is empty or being written */
    __u32 writers[STALLS_PER_SLOT];
    struct stall records[STALLS_PER_SLOT];
};

/* What the task iterator writes for each task that is runnable. */
enum runnable_kind {
    RUNNABLE_RUNNING,
    RUNNABLE_READER, /* running: it is the exporter's thread that reads the iterator */
    RUNNABLE_WAITING,
    RUNNABLE_UNSTAMPED, /* waiting since before measuring began, or only for an instant */
};

struct runnable {
    __u64 wait_ns;
    struct wait_part part; /* the longest so far */
    struct task_note task;
    __u32 cpu;
    __u32 switches;
    __u8 kind;
    bool is_low;     /* its priority is PRIORITY_LOW */
    bool sees_steal; /* for the reader: the kernel has reported steal time on its CPU */
};
