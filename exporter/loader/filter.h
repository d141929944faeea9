/* SPDX-License-Identifier: MIT */
/* Builds and maintains the user-space side of the --filter.* flags. bpf/filter.h applies them. */
#pragma once

#include "bpf/abi/common.h"
#include "exporter/base/source.h"
#include "exporter/cgroup/hierarchy.h"
#include "exporter/loader/kernel.h"

/* All the filters are keys in one BPF map, which every collector's object shares. */
struct filter {
    const struct options *options;
    struct filter_config config;
    int map_fd;
    struct hierarchy hierarchy;
    uint64_t cgroup_ids[LIST_FLAG_MAX]; /* of options->filter_cgroups, as last seen */
    struct source source;
    uint64_t found_ids[LIST_FLAG_MAX]; /* the source's job */
    size_t next_task;                  /* the pids and tids are checked in turn */
};

/* Fails for a task, CPU or cgroup that does not exist. Close the filter after a failure too. */
int filter_open(struct filter *filter, const struct options *options, const struct kernel *kernel, struct error *error);
void filter_close(struct filter *filter);

/*
 * Logs tasks that have ended, and looks the cgroups up again. One that is removed and recreated, as when a service
 * restarts, has a new id. It calls source_finish.
 */
void filter_tick(struct filter *filter);

/* The process that the filter is limited to, or -1 if there is not exactly one. */
int filter_only_pid(const struct options *options);

/* Fails unless the task exists and BPF programs know it by this id. `flag` names the id's source in the message. */
int filter_check_task(const char *procfs, enum filter_kind kind, uint32_t id, const char *flag, struct error *error);
