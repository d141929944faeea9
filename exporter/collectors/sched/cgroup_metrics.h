/* SPDX-License-Identifier: MIT */
/* The sched_cgroup_* metrics. */
#pragma once

#include "exporter/collectors/sched/cgroups.h"
#include "exporter/collectors/sched/stalls.h"

void cgroup_metrics_collect(const struct cgroups *cgroups, const struct stalls *stalls, struct snapshot *snapshot);
