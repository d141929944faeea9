/* SPDX-License-Identifier: MIT */
/* The waits in dispatch queues, for --sched-ext.queues. The probe gives each queue its histogram, at its first wait. */
#pragma once

#include "bpf/abi/sched_ext.h"
#include "exporter/loader/collector.h"
#include "exporter/loader/thread_sweep.h"

struct queues {
    struct queue_table *table;
    struct lifetime lives[QUEUES_MAX + 1];
    struct thread_sweep threads;
    struct table_status *name_table, *thread_table;
};

/* The collector's object owns all that this creates. */
int queues_start(struct queues *queues, struct collector *collector, const struct kernel *kernel);
void queues_tick(struct queues *queues, struct collector *collector, uint64_t now_ns);
void queues_collect(const struct queues *queues, struct object *object, struct snapshot *snapshot);
