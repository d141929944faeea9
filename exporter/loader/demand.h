/* SPDX-License-Identifier: MIT */
/* Measures how much CPU time each name wants (struct demand), which decides who gets a slot when they run short. */
#pragma once

#include "exporter/loader/cgroup_tree.h"

/* Takes in a new reading of a running total. The average rises at once, and falls slowly. */
void demand_update(struct demand *demand, uint64_t total_ns, uint64_t now_ns);

/* The probes have no counters for names without a slot, so this reads the kernel's, of the cgroups or their threads. */
void demand_read_newcomers(const struct cgroup_tree *tree, struct cgroup_name **newcomers, size_t n, uint64_t now_ns);
