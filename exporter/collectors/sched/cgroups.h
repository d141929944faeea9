/* SPDX-License-Identifier: MIT */
/* Keeps each name's totals as it gains and loses slots, and what else sched_cgroup_info says about it. */
#pragma once

#include "exporter/cgroup/aliases.h"
#include "exporter/collectors/sched/culprits.h"
#include "exporter/collectors/sched/slot_rows.h"
#include "exporter/loader/collector.h"

/* A zeroed struct means that the per-cgroup work is switched off, and then no function does anything. */
struct cgroups {
    struct collector *collector;
    struct cgroup_slots slots;
    struct slot_rows rows;
    struct culprits culprits;
    struct aliases aliases;
    struct name_reads commands;
    /* The kernel's counters are never cleared. These are each slot's sums when they were last added to its name. */
    struct slot_row *baselines;
    struct blame_marks { /* a slot's time behind neighbors and kernel threads, as of the last two ticks */
        uint64_t latest_ns, earlier_ns;
    } * blamed;
    uint64_t ticks;
};

/* Call before the object loads, because it settles the sizes of the maps. */
int cgroups_prepare(struct cgroups *cgroups, struct collector *collector, const struct kernel *kernel);
/* Names new cgroups and retires dead ones. First set the descriptors and addresses of the maps. */
void cgroups_follow(struct cgroups *cgroups);
/* Makes the next cgroups_follow read every file again. */
void cgroups_reload(struct cgroups *cgroups);
/* Empties the kernel's table of culprits into culprits.pairs.blames. Call once a tick. */
void cgroups_gather_blame(struct cgroups *cgroups);
void cgroups_tick(struct cgroups *cgroups, uint64_t now_ns);
void cgroups_free(struct cgroups *cgroups);

/* The present totals of a name. */
struct cgroup_counters cgroups_read(const struct cgroups *cgroups, const struct cgroup_name *name);

/* These do the work of struct slot_operations. */
void cgroups_take_slot(struct cgroups *cgroups, unsigned slot);
int cgroups_open_name(struct cgroup_name *name);
void cgroups_close_slot(struct cgroups *cgroups, unsigned slot, uint64_t now_ns);
void cgroups_forget_name(struct cgroups *cgroups, struct cgroup_name *name);
uint64_t cgroups_demand_ns(const struct cgroups *cgroups, unsigned slot);
