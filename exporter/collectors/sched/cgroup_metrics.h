/* SPDX-License-Identifier: MIT */
/* The sched_cgroup_* metrics. */
#pragma once

#include "exporter/collectors/sched/cgroups.h"

void cgroup_metrics_collect(const struct cgroups *cgroups, const uint64_t *oldest_by_slot_ns,
                            struct snapshot *snapshot);
