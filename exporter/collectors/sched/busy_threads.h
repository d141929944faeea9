/* SPDX-License-Identifier: MIT */
/* Writes each cgroup's busiest thread names into the history, from a sample of each CPU's log of slices. */
#pragma once

#include "exporter/collectors/sched/runqueues.h"
#include "exporter/history/history.h"
#include "exporter/loader/cgroup_slots.h"

struct busy_threads {
    struct history *history;
    const struct cgroup_slots *slots;
    const struct runqueues *runqueues;
    struct log_position {
        uint64_t index, until_ns;
    } * read_by_cpu;
    uint32_t *newest_pid_by_slot;
};

int busy_threads_open(struct busy_threads *threads, struct history *history, const struct cgroup_slots *slots,
                      const struct runqueues *runqueues);
void busy_threads_close(struct busy_threads *threads);

/* Call after the scan of the run queues. */
void busy_threads_tick(struct busy_threads *threads, uint64_t now_ns);
