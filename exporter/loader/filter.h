/* SPDX-License-Identifier: MIT */
#pragma once

#include "bpf/abi/common.h"
#include "exporter/cgroup/hierarchy.h"
#include "exporter/loader/kernel.h"

/* The --filter.* flags, as one BPF map that all collectors' probes share. */
struct filter {
    const struct options *options;
    struct filter_config config;
    int map_fd;
    struct hierarchy hierarchy;
    uint64_t cgroup_ids[LIST_FLAG_MAX]; /* of options->filter_cgroups, as last seen */
};

/* Fails for a task, CPU or cgroup that does not exist. Close the filter after a failure too. */
int filter_open(struct filter *filter, const struct options *options, const struct kernel *kernel, struct error *error);
void filter_close(struct filter *filter);

/* Follows a cgroup that was removed and made again, as a service's is when it restarts. */
void filter_tick(struct filter *filter);

/* The process that the filter is limited to, or -1 if there is not exactly one. */
int filter_only_pid(const struct options *options);

/* Whether probes can find a task by this id. `flag` is what the message calls it. */
int filter_check_task(const char *procfs, enum filter_kind kind, uint32_t id, const char *flag, struct error *error);
