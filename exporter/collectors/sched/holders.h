/* SPDX-License-Identifier: MIT */
/* Finds who held a CPU longest during a part of a wait, from that CPU's log of slices. */
#pragma once

#include "bpf/abi/sched.h"

enum held_by {
    HELD_BY_UNKNOWN,
    HELD_BY_TASK,
    HELD_BY_IDLE,
    HELD_BY_INTERRUPT,
    HELD_BY_STEAL,
};

struct holder {
    enum held_by by;
    __u64 held_ns;
    struct task_note task; /* the one that ran longest; all zeros for none, or if interrupts left it next to no time */
};

struct holder_search {
    const struct sched_cpu *cpu;
    struct hold current; /* what the log lacks of the slice in progress; all zeros for none */
    __u32 ignored_pid;   /* a process that is never the answer, or 0 */
};

/*
 * `part` is the longest part of a wait of `wait_ns`. If it is less than an eighth of that wait, the holder is
 * unknown.
 */
struct holder holder_find(const struct holder_search *search, const struct wait_part *part, __u64 wait_ns);
