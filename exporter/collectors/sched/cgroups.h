/* SPDX-License-Identifier: MIT */
#pragma once

#include "exporter/collectors/sched/culprits.h"
#include "exporter/loader/collector.h"

struct slot_totals {
    struct slot_row row;
    struct slot_extra extra;
};

/* The sched_cgroup_* metrics. A zeroed struct means that they are switched off, and then no function does anything. */
struct cgroups {
    struct collector *collector;
    struct cgroup_slots slots;
    struct culprits culprits;
    const struct slot_extra *extras; /* the kernel's; the owner sets it once the object has loaded */
    struct slot_totals *baselines;   /* each slot's totals when it got its name */
};

/* Call before the object loads, because it settles the sizes of the maps. */
int cgroups_prepare(struct cgroups *cgroups, struct collector *collector);
/* Names new cgroups and retires dead ones. The owner must first set the fields of `slots` and `culprits` that ask for
 * it. */
void cgroups_follow(struct cgroups *cgroups, uint64_t now_ns);
/* Restarts the counters of a slot that has got a name, or lost it. */
void cgroups_reset_slot(struct cgroups *cgroups, unsigned slot);
void cgroups_collect(const struct cgroups *cgroups, const uint64_t *oldest_by_slot_ns, struct snapshot *snapshot);
void cgroups_free(struct cgroups *cgroups);
