/* SPDX-License-Identifier: MIT */
/* Decides which name loses its slot when another needs one. slot_contest.c explains the rules. It does no I/O. */
#pragma once

#include "exporter/loader/cgroup_names.h"

/* A name that has not run for this long is idle. It must be well above the 30 s to which ran_ns is known. */
#define NAME_IDLE_NS (120 * 1000000000ULL)

struct contest {
    uint64_t now_ns;
    size_t n_slots; /* --cgroup.max */
    /* The names that could lose their slot. One that does is replaced here by the winner. */
    struct cgroup_name **incumbents;
    size_t n_incumbents;
    bool is_closed[3]; /* for each kind of newcomer: one has lost, so all later ones will */
};

/* Whether a name without a slot should get one, even at another's cost. */
bool contest_admits(const struct cgroup_name *name, uint64_t now_ns);

/* Whether nothing is lost if a name gives up its slot: it has never run, or its cgroup has gone. */
bool contest_can_spare(const struct cgroup_name *incumbent);

/* Sorts newcomers into the order in which they are to be served. */
void contest_sort_newcomers(struct cgroup_name **names, size_t n);

/* Sorts the incumbents, those who matter least first. Call it before contest_enter. */
void contest_begin(struct contest *contest);

/* Returns the incumbent whose slot the newcomer is to have, or NULL. */
struct cgroup_name *contest_enter(struct contest *contest, struct cgroup_name *newcomer);
