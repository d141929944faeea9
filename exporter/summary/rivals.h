/* SPDX-License-Identifier: MIT */
/* Picks the culprits that are worth naming, and takes a stream of short-lived jobs as one. */
#pragma once

#include "exporter/summary/finding.h"

#define RIVALS_MAX 3

struct rival {
    struct activity
        cgroup; /* for jobs, one that has the name and path of the cgroup that they are in, and their threads */
    uint64_t blamed_us;
    bool is_jobs;
};

/* Returns how many have a tenth of the victim's wait for neighbors. The largest comes first. */
size_t rivals_find(const struct situation *situation, const struct activity *victim, struct rival ret[RIVALS_MAX]);

/* Whether a culprit's time is a part of the rival's. */
bool rival_includes(const struct situation *situation, const struct rival *rival, const char *culprit);

/* Whether a name stands for the short-lived cgroups below it, and not for a service. */
bool rivals_are_unnamed_jobs(const struct situation *situation, const struct activity *cgroup);

/* Whether the path is a slice other than user-N.slice. */
bool rivals_is_slice_of_units(const char *path);
