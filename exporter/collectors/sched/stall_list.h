/* SPDX-License-Identifier: MIT */
/* A list of the longest waits, and its form in /stalls. */
#pragma once

#include "exporter/collectors/sched/holders.h"
#include "exporter/loader/cgroup_slots.h"
#include "metrics/buf.h"

#define STALLS_LISTED 20

struct listed_stall {
    uint64_t wait_ns, at_ns;
    unsigned cpu;
    struct task_note task;
    struct holder holder;
    uint64_t from_ns; /* when its part on that CPU began, on the task clock */
};

/* The longest first. */
struct stall_list {
    size_t n;
    struct listed_stall items[STALLS_LISTED];
};

/* Whether a wait this long would get into the list, which may be NULL. */
static inline bool stall_list_takes(const struct stall_list *list, uint64_t wait_ns)
{
    return !list || list->n < STALLS_LISTED || list->items[STALLS_LISTED - 1].wait_ns < wait_ns;
}

/* Does nothing if the list is full of longer waits. */
void stall_list_add(struct stall_list *list, const struct listed_stall *stall);
void stall_list_drop_older(struct stall_list *list, uint64_t oldest_at_ns);

/* Writes a JSON array. */
void stall_list_write(const struct stall_list *list, const struct cgroup_slots *slots, uint64_t now_ns,
                      struct buf *out);
