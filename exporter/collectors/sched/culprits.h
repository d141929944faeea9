/* SPDX-License-Identifier: MIT */
/* Turns the kernel's table of time by victim and culprit into a few named culprits for each victim. */
#pragma once

#include "exporter/base/ranking.h"
#include "exporter/loader/cgroup_slots.h"

enum culprit_kind {
    CULPRIT_CGROUP, /* its key in a ranking is its slot */
    CULPRIT_FAMILY, /* of kernel threads; its key is the family's number */
    N_CULPRIT_KINDS,
};

struct culprits {
    /* The owner sets these two once the object has loaded. */
    __u64 *pairs;
    int families_fd;

    const struct cgroup_slots *slots;
    struct ranking *rankings;                                           /* for each slot, one of each kind */
    char family_names[N_FAMILY_NUMBERS][sizeof(union family_name) + 1]; /* empty until it is needed */
    struct table_status *named_table, *family_table;
    struct loss *unlisted_families;
};

int culprits_init(struct culprits *culprits, const struct cgroup_slots *slots, struct health *health);
void culprits_free(struct culprits *culprits);

/* Empties the kernel's table into the rankings. */
void culprits_tick(struct culprits *culprits, uint64_t now_ns);

/* Forgets a slot, as victim and as culprit. */
void culprits_reset(struct culprits *culprits, unsigned slot);

static inline struct ranking *culprits_of(const struct culprits *culprits, size_t victim, enum culprit_kind kind)
{
    return &culprits->rankings[victim * N_CULPRIT_KINDS + kind];
}
