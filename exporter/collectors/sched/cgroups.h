/* SPDX-License-Identifier: MIT */
#pragma once

#include "exporter/collectors/sched/culprits.h"
#include "exporter/loader/collector.h"

/* The kernel's counters of a slot are never cleared. Subtracting this gives the totals since the slot got its name. */
struct slot_baseline {
    struct slot_row sums; /* over all CPUs: the times when it got its name, and the buckets at their last update */
    uint64_t buckets[SLOT_BUCKETS]; /* the totals at that update */
};

/* The sched_cgroup_* metrics. A zeroed struct means that they are switched off, and then no function does anything. */
struct cgroups {
    struct collector *collector;
    struct cgroup_slots slots;
    struct culprits culprits;
    struct slot_baseline *baselines;
    uint64_t ticks;
};

/* Call before the object loads, because it settles the sizes of the maps. */
int cgroups_prepare(struct cgroups *cgroups, struct collector *collector);
/* Names new cgroups and retires dead ones. First set the maps' descriptors and addresses in `slots` and `culprits`. */
void cgroups_follow(struct cgroups *cgroups, uint64_t now_ns);
void cgroups_tick(struct cgroups *cgroups, uint64_t now_ns);
/* Restarts the counters of a slot that has got a name, or lost it. */
void cgroups_reset_slot(struct cgroups *cgroups, unsigned slot);
void cgroups_collect(const struct cgroups *cgroups, const uint64_t *oldest_by_slot_ns, struct snapshot *snapshot);
void cgroups_free(struct cgroups *cgroups);
