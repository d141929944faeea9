/* SPDX-License-Identifier: MIT */
/* Writes each cgroup's times and culprits into the history, once a tick. */
#pragma once

#include "exporter/collectors/sched/cgroups.h"
#include "exporter/collectors/sched/stalls.h"

struct cgroup_activity {
    struct history *history;
    struct cgroups *cgroups;
    const struct stalls *stalls;
    uint64_t ticked_ns;
    struct recorded_slot {
        struct slot_row sums;
        uint64_t wait_advance_ns, oncpu_advance_ns;
        uint32_t name_hint, path_hint, command_hint; /* for words_get_again */
    } * by_slot;
};

int cgroup_activity_open(struct cgroup_activity *recorder, struct history *history, struct cgroups *cgroups,
                         const struct stalls *stalls);
void cgroup_activity_close(struct cgroup_activity *recorder);

/* Call after the scan of the run queues and cgroups_gather_blame, and before culprits_tick. */
void cgroup_activity_tick(struct cgroup_activity *recorder, uint64_t now_ns);
