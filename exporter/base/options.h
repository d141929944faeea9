/* SPDX-License-Identifier: MIT */
/* The configuration, as parsed from the command line. commands/flags.c says which flag sets which field. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "exporter/base/error.h"
#include "exporter/base/parse.h"
#include "exporter/base/target_spec.h"

#define COLLECTORS_MAX 32
#define LIST_FLAG_MAX 128
#define TARGETS_MAX 128 /* --function and --count together */
#define CGROUP_NAMES_MAX 12000

/* The values of a repeatable flag. They point into argv. */
struct string_list {
    size_t n;
    const char *items[LIST_FLAG_MAX];
};

enum collector_flag {
    COLLECTOR_FLAG_ABSENT,
    COLLECTOR_FLAG_ON,
    COLLECTOR_FLAG_OFF,
};

enum cgroup_level {
    LEVEL_CONTAINER,
    LEVEL_POD,
};

enum cgroup_buckets {
    BUCKETS_COARSE,
    BUCKETS_FINE,
};

enum cgroup_hierarchy {
    HIERARCHY_AUTO,
    HIERARCHY_V1,
    HIERARCHY_V2,
};

enum report_by {
    REPORT_BY_CGROUP,
    REPORT_BY_PID,
    REPORT_BY_TID,
    REPORT_BY_COMM,
};

enum report_format {
    REPORT_TEXT,
    REPORT_JSON,
    REPORT_PPROF,
    REPORT_FOLDED,
};

enum function_method {
    METHOD_AUTO,
    METHOD_FENTRY,
    METHOD_KPROBE,
};

/* It never changes once it has been parsed. */
struct options {
    bool help, version, check;

    struct string_list listen_addresses;
    const char *telemetry_path, *web_config;
    uint64_t max_scrapes; /* 0 for any number */
    bool no_native_histograms, no_process_metrics, lifecycle, systemd_socket;

    bool disable_default_collectors, sched_ext_queues;
    enum collector_flag collectors[COLLECTORS_MAX]; /* in the order of collector_types */
    uint64_t max_threads;                           /* 0 to choose by the number of CPUs */

    uint64_t cgroup_max, cgroup_depth, cgroup_keep_ns;
    int cgroup_level, cgroup_buckets, cgroup_hierarchy;
    struct string_list cgroup_name_globs, cgroup_merge_globs;
    const char *cgroup_aliases;

    struct string_list functions, counts;
    int function_method;
    bool function_allow_exceptions;
    uint64_t function_max_threads;

    uint64_t stacks_min_block_ns;
    bool stacks_user;

    struct id_list filter_pids, filter_tids, filter_cpus;
    struct string_list filter_cgroups;

    uint64_t report_ns, report_count; /* report_ns is 0 unless --report is given */
    int report_by, report_format;

    bool bpf_stats;
    const char *user;
    const char *procfs, *sysfs, *rootfs;
    int log_level, log_format;
};

/* Parses one target's flag. Targets are numbered from 0: first all --function flags, then all --count flags. */
void options_target(const struct options *options, size_t number, struct target_spec *ret);
