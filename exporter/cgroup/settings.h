/* SPDX-License-Identifier: MIT */
/* Reads the weights, quotas and other settings that explain a cgroup's waits. It blocks, so call it on a source. */
#pragma once

#include "exporter/cgroup/hierarchy.h"
#include "exporter/cgroup/layout.h"

#define CPU_LIST_LEN 128
#define SETTINGS_CGROUPS_MAX 1024

/* A number is 0 where the setting is absent or unlimited. */
struct cgroup_settings {
    char *path;
    bool exists, has_processes;
    uint64_t weight; /* on the scale of cpu.weight, whose default is 100 */
    uint64_t quota_us, period_us;
    bool has_throttled; /* ever */
    uint64_t n_cpus;    /* of its effective cpuset */
    char cpus[CPU_LIST_LEN];
    uint64_t memory_high, memory_current;
};

static inline double quota_cpus(const struct cgroup_settings *cgroup)
{
    return cgroup->period_us > 0 ? (double)cgroup->quota_us / (double)cgroup->period_us : 0;
}

/* Where a controller's files are, as seen on the host. */
struct controller {
    char directory[PATH_MAX]; /* empty if the kernel does not offer it */
    bool v1;
};

/* All zeros is one in which nothing is known. */
struct settings {
    struct controller names, cpu, cpuset; /* `names` is the tree by which tasks are named */
    uint64_t n_cpus;
    char cpus[CPU_LIST_LEN];
    uint64_t rt_runtime_us, rt_period_us;
    size_t n;
    struct cgroup_settings *cgroups;
    char bpf_scheduler[128]; /* the sched_ext scheduler that runs all normal tasks, or empty */
};

/* Asks for a cgroup and all above it. Beyond SETTINGS_CGROUPS_MAX, they stay unknown. */
void settings_want(struct settings *settings, const char *path);
void settings_read(struct settings *settings, const struct options *options);
void settings_free(struct settings *settings);

/* The settings of the cgroup whose path is the first `len` bytes of `path`. All zeros if they are unknown. */
const struct cgroup_settings *settings_of(const struct settings *settings, const char *path, size_t len);
