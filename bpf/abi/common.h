/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* The layouts that every BPF object shares with user space. */
#pragma once

#include "bpf/abi/hist.h"

#define MEASURING_OFF (~0ULL)

/* The probes tell cgroups apart down to this many levels, the root included. */
#define CGROUP_LEVELS_MAX 32

/* Two cache lines, since CPUs prefetch them in pairs. */
#define ROW_ALIGNMENT 128
#define ROW_ALIGNED __attribute__((aligned(ROW_ALIGNMENT)))

enum off_state {
    OFF_RUNNABLE,
    OFF_SLEEP,
    OFF_IOWAIT,
    OFF_UNINTERRUPTIBLE,
    OFF_PARKED,
    OFF_STOPPED,
    N_OFF_STATES,
    OFF_NOT = N_OFF_STATES, /* it is on a CPU */
};

/* Starts an entry of a thread table. One word, so that a single atomic add claims or frees the entry. */
union thread_owner {
    struct {
        __u32 tid; /* 0 while free */
        __u32 claims;
    };
    __u64 word;
};

/* Why a sample was lost. Every per-CPU row starts with these counters. */
enum drop_reason {
    DROP_CLOCK_BACKWARDS,
    DROP_THREAD_TABLE_FULL,
    DROP_UNPAIRED,
    DROP_LOST_ENTRY,
    DROP_LOST_RETURN,
    DROP_TOO_DEEP,
    DROP_STACK_LOST,
    DROP_REPORT_TABLE_FULL,
    N_DROP_REASONS,
};

struct drops {
    __u64 count[N_DROP_REASONS];
};

#define PLAIN_EVENTS 10

/* A CPU's row for a collector that only counts and times a few kinds of event, and so needs no layout of its own. */
struct plain_cpu {
    struct drops drops;
    struct plain_event {
        __u64 count;
        __u64 since_ns, outer_since_ns;
        struct hist duration;
    } events[PLAIN_EVENTS];
} ROW_ALIGNED;

/* The map "filter" is a set of these keys. A kind that the config does not switch on lets everything pass. */
enum filter_kind {
    FILTER_PID,
    FILTER_TID,
    FILTER_CPU,
    FILTER_CGROUP,
    N_FILTER_KINDS,
};
#define FILTER_KEY(kind, id) ((__u64)(id) << 2 | (kind))

/* The value under a key. */
enum filter_state {
    FILTER_ENDED, /* the task has ended, and its id may belong to another */
    FILTER_IN_FORCE,
};

struct filter_config {
    __u64 made_ns; /* a task that began later is not the one that was meant */
    bool by[N_FILTER_KINDS];
    bool any;
    bool cgroup_v1; /* the host has no cgroup2, so follow the cpu controller's hierarchy */
};
