/* SPDX-License-Identifier: MIT */
/* Finds out whether another CPU was idle during a wait, and why the task that waited did not run there. */
#pragma once

#include <sched.h>

#include "exporter/base/parse.h"
#include "exporter/base/source.h"
#include "exporter/collectors/sched/runqueues.h"
#include "exporter/history/activity.h"

struct cpu_lists {
    cpu_set_t online[ID_LIST_MAX / CPU_SETSIZE], isolated[ID_LIST_MAX / CPU_SETSIZE];
};

struct idle_cpus {
    const struct runqueues *runqueues;
    const char *sysfs;
    bool sees_tasks; /* the tids that the probes report are the ones that system calls take */
    struct source source;
    struct cpu_lists job, lists;
    uint64_t due_ns;
};

void idle_cpus_open(struct idle_cpus *cpus, const struct runqueues *runqueues, const char *sysfs);
void idle_cpus_close(struct idle_cpus *cpus);

/* Reads which CPUs are online and isolated, every few seconds. It calls source_finish. */
void idle_cpus_follow(struct idle_cpus *cpus, uint64_t now_ns);

/* For a stall behind the task's own cgroup: sets its kind, and the fields that go with that. */
void idle_cpus_judge(const struct idle_cpus *cpus, struct example_stall *stall);
