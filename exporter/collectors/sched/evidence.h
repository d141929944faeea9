/* SPDX-License-Identifier: MIT */
/* Writes stalls into the history, each with what it shows about the reason for a cgroup's waits. */
#pragma once

#include "exporter/collectors/sched/idle_cpus.h"
#include "exporter/collectors/sched/stall_list.h"
#include "exporter/loader/collector.h"

/* A cgroup's longest recent wait behind another cgroup's real-time task. */
struct realtime_wait {
    uint64_t wait_ns, at_ns;
    uint32_t culprit; /* its slot */
};

struct evidence {
    struct history *history;
    const struct cgroup_slots *slots;
    const struct runqueues *runqueues;
    bool has_fair_server;
    struct idle_cpus idle_cpus;
    struct realtime_wait *realtime_by_slot;
};

int evidence_open(struct evidence *evidence, const struct collector *collector, const struct kernel *kernel,
                  const struct cgroup_slots *slots, const struct runqueues *runqueues);
void evidence_close(struct evidence *evidence);

void evidence_add(struct evidence *evidence, const struct listed_stall *stall, bool is_ongoing);

/* For a slot that has lost its name. */
void evidence_forget_slot(struct evidence *evidence, unsigned slot);

/* NULL if the slot has had no such wait of 10 ms or more in about the last minute. */
const struct realtime_wait *evidence_realtime_wait(const struct evidence *evidence, unsigned slot, uint64_t now_ns);
