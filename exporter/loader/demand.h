/* SPDX-License-Identifier: MIT */
/* Measures how much CPU time each name wants (struct demand), which decides who gets a slot when they run short. */
#pragma once

#include "exporter/loader/cgroup_tree.h"
#include "exporter/loader/name_reads.h"

/* Takes in a new reading of a running total. The average rises at once, and falls slowly. */
void demand_update(struct demand *demand, uint64_t total_ns, uint64_t now_ns);

/* The probes have no counters for names without a slot, so this reads the kernel's, of the cgroups or their threads. */
struct demand_reader {
    struct name_reads reads;
    const struct cgroup_tree *tree;
    struct buf named; /* struct known_cgroup: the reading's own copy of those that have a name */
};

void demand_reader_open(struct demand_reader *reader, const struct cgroup_tree *tree);
void demand_reader_close(struct demand_reader *reader);

/* It calls source_finish. */
void demand_read_newcomers(struct demand_reader *reader, const struct cgroup_names *names,
                           struct cgroup_name **newcomers, size_t n);
