/* SPDX-License-Identifier: MIT */
/* Finds who held a CPU longest during a part of a wait, from that CPU's log of slices. */
#pragma once

#include "bpf/abi/sched.h"
#include "exporter/history/activity.h"

struct holder {
    enum held_by by;
    __u64 held_ns;
    struct task_note task; /* the one that ran longest; all zeros for none, or if interrupts left it next to no time */
};

/* The kernel leaves out the NUL after a name of 16 bytes. */
struct comm_text {
    char text[sizeof(((struct task_note *)0)->comm) + 1];
};

struct comm_text task_note_comm(const struct task_note *task);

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

static inline __u64 hold_length_ns(const struct hold *hold)
{
    return (__u64)hold->length << HOLD_UNIT_SHIFT;
}
