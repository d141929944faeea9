/* SPDX-License-Identifier: MIT */
/* What is kept for a name that has had series. It outlasts the name's slot, so that the series can be resumed. */
#pragma once

#include "bpf/abi/sched.h"
#include "exporter/base/ranking.h"

enum culprit_kind {
    CULPRIT_CGROUP, /* its key in a ranking is the number of its name */
    CULPRIT_FAMILY, /* of kernel threads; its key is the family's number */
    N_CULPRIT_KINDS,
};

struct cgroup_counters {
    union {
        struct slot_times times;
        __u64 time_words[sizeof(struct slot_times) / sizeof(__u64)];
    };
    uint64_t buckets[SLOT_BUCKETS];
};

struct name_totals {
    struct cgroup_counters counters; /* all but what its slot has gained since its baseline */
    struct ranking culprits[N_CULPRIT_KINDS];
    struct resumed_totals { /* NULL unless its series have been resumed */
        struct cgroup_counters counters;
        uint64_t rest_ns[N_CULPRIT_KINDS];
    } * resumed;
};
