/* SPDX-License-Identifier: MIT */
#pragma once

#include "exporter/collectors/sched/culprits.h"
#include "exporter/loader/collector.h"

/* The sched_cgroup_* metrics. All zeros is "switched off", in which every function does nothing. */
struct cgroups {
    struct collector *collector;
    struct cgroup_slots slots;
    struct culprits culprits;
    struct slot_row *baselines; /* each slot's totals when it got its name */
};

/* Before the probes load: settles the sizes of their maps. */
int cgroups_prepare(struct cgroups *cgroups, struct collector *collector);
/* After that, and before they measure: names the cgroups that exist. */
void cgroups_start(struct cgroups *cgroups, int slot_map_fd, volatile struct sched_policy *policy, uint64_t now_ns);
void cgroups_follow(struct cgroups *cgroups, uint64_t now_ns);
void cgroups_collect(const struct cgroups *cgroups, const uint64_t *oldest_by_slot_ns, struct snapshot *snapshot);
void cgroups_free(struct cgroups *cgroups);
