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

/* As struct slot_times, but wide. */
struct cgroup_times {
    wide_t throttled_ns;
    wide_t blocked_ns[N_BLOCKED_STATES];
    wide_t interrupted_ns[N_TAKERS];
    wide_t cause_ns[N_CAUSES];
    wide_t oncpu_ns;
};
_Static_assert(sizeof(struct cgroup_times) == 2 * sizeof(struct slot_times), "the two have the same fields");

struct cgroup_counters {
    union {
        struct cgroup_times times;
        wide_t time_words[sizeof(struct cgroup_times) / sizeof(wide_t)];
    };
    uint64_t buckets[SLOT_BUCKETS];
};

struct name_totals {
    struct cgroup_counters counters; /* all but what its slot has gained since its baseline */
    struct ranking culprits[N_CULPRIT_KINDS];
    struct resumed_totals { /* NULL unless its series have been resumed */
        struct cgroup_counters counters;
        wide_t rest_ns[N_CULPRIT_KINDS];
    } * resumed;
};
