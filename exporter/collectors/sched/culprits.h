/* SPDX-License-Identifier: MIT */
#pragma once

#include "exporter/base/ranking.h"
#include "exporter/loader/cgroup_slots.h"

/* Turns the kernel's table of neighbor time, victim by culprit, into a few named culprits per victim. */
struct culprits {
    const struct cgroup_slots *slots;
    __u64 *pairs;
    uint32_t n_columns;      /* those in use */
    struct ranking *victims; /* by slot; the keys are slots too */
    struct table_status *named_table;
};

int culprits_init(struct culprits *culprits, const struct cgroup_slots *slots, struct health *health);
void culprits_free(struct culprits *culprits);

/* Empties the kernel's table into the rankings. */
void culprits_tick(struct culprits *culprits, uint64_t now_ns);

/* Forgets a slot, as victim and as culprit. */
void culprits_reset(struct culprits *culprits, unsigned slot);
