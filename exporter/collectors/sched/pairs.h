/* SPDX-License-Identifier: MIT */
/* Empties the kernel's tables of time by victim and culprit. */
#pragma once

#include "exporter/collectors/sched/totals.h"
#include "exporter/loader/cgroup_slots.h"
#include "metrics/buf.h"

#define NO_CULPRIT UINT32_MAX

/* Time for which one victim waited for one culprit. */
struct blame {
    uint32_t victim; /* the number of its name */
    enum culprit_kind kind;
    uint32_t key; /* as in a ranking, or NO_CULPRIT for a cgroup that has no series */
    uint64_t ns;
};

struct pairs {
    /* The owner sets these once the object has loaded. */
    __u64 *table;
    int far_fds[2];

    struct buf blames; /* struct blame, as gathered so far */
    bool may_repeat;   /* `blames` can hold a pair more than once */
};

/* Gathers the time of culprits whose slots have no column in the table. Call twice a second, before slots change. */
void pairs_gather_far(struct pairs *pairs, const struct cgroup_slots *slots);

/* Gathers the time of one slot as victim. */
void pairs_gather_victim(struct pairs *pairs, const struct cgroup_slots *slots, size_t victim);

/* Gathers what a row has held back: see struct slot_row. */
void pairs_gather_pending(struct pairs *pairs, const struct cgroup_slots *slots, size_t victim, uint64_t pending);

/* Gathers the time of one slot as culprit. */
void pairs_gather_culprit(struct pairs *pairs, const struct cgroup_slots *slots, size_t culprit);
