/* SPDX-License-Identifier: MIT */
/* Turns the time by victim and culprit into a few named culprits for each victim. */
#pragma once

#include "exporter/collectors/sched/pairs.h"

struct culprits {
    int families_fd; /* the owner sets it once the object has loaded */
    struct pairs pairs;

    const struct cgroup_slots *slots;
    char family_names[N_FAMILY_NUMBERS][sizeof(union family_name) + 1]; /* empty until it is needed */
    struct table_status *named_table, *family_table;
    size_t n_spare_series; /* of those that culprits may have */
    struct loss *unlisted_families, *unlisted_pairs, *refused;
};

void culprits_init(struct culprits *culprits, const struct cgroup_slots *slots, struct health *health);
void culprits_free(struct culprits *culprits);

/* NULL for a family that has no name to show. */
const char *culprits_family_name(struct culprits *culprits, uint32_t family);

/* Empties pairs.blames into the rankings. */
void culprits_tick(struct culprits *culprits, uint64_t now_ns);

/* Whether the budget for their series is running out, and would grow if names whose cgroups have gone were ended. */
bool culprits_need_room(const struct culprits *culprits);

/* Ends the series in which a name is the victim or the culprit. */
void culprits_close(struct culprits *culprits, const struct cgroup_name *name, uint64_t now_ns);

/* Removes a name from all rankings, and frees its own. */
void culprits_forget(struct culprits *culprits, const struct cgroup_name *name);
