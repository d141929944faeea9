/* SPDX-License-Identifier: MIT */
/*
 * The table of names. Every cgroup that could be named has an entry here, whether or not it has a slot or series. An
 * entry belongs to the name and not to the cgroup, so a service that restarts continues its series.
 */
#pragma once

#include "bpf/abi/sched.h"
#include "exporter/base/clock.h"
#include "exporter/cgroup/identity.h"
#include "metrics/lifetime.h"

/* The time for which a cgroup's threads run or wait per second, averaged over about 16 s. */
struct demand {
    uint64_t per_second_ns;
    uint64_t total_ns, read_ns; /* the last reading and its time, which is 0 if there is none */
    bool is_of_threads;         /* that reading was a sum over its threads */
};

struct cgroup_name {
    struct cgroup_identity *identity;
    uint32_t number; /* its place in the table */
    uint32_t slot;   /* SLOT_UNKNOWN if it has none */
    struct lifetime life;
    struct name_totals *totals; /* the collector's, once it has had series */

    uint64_t ran_ns;         /* when one of its threads was last seen to be runnable, to within 30 s; or 0 */
    uint64_t ran_in_slot_ns; /* ran_ns when it last lost its slot, which resets that */
    struct demand demand;

    /* What the walks of the tree have found. */
    uint64_t newest_id;     /* the cgroup that the identity describes */
    uint64_t since_ns;      /* when it was found, or found again after being dead; 0 if at the exporter's start */
    uint64_t dead_since_ns; /* 0 while a cgroup has this name */
    uint64_t seen_in_walk, regular_in_walk;
    bool is_ripe;      /* it is not a cgroup that lives for only milliseconds */
    bool is_standby;   /* every cgroup that has it is a standby (struct cgroup_identity) */
    bool has_children; /* there are names below it */
    bool has_fallback; /* it is inside a guest or a pod */
    bool is_needed;    /* it is a merged name, or the guest or pod of a cgroup that was denied a slot */

    bool is_denied;  /* it has run, and there was no slot for it */
    bool is_heir;    /* it is to get a slot that is being freed */
    bool is_leaving; /* its slot is being taken away */

    bool awaits_command; /* its series have begun in this very tick */
    bool was_empty;      /* the last reading of the command found no process */
    char command[16];
    uint64_t command_due_ns, command_period_ns;
};

struct cgroup_names {
    struct cgroup_name **by_number; /* NULL where there is none */
    size_t end, capacity;           /* no number is `end` or more */
    size_t first_free;              /* no number below this is free */
    void *by_name;
};

#define FOR_EACH_NAME(name, names)                                                                               \
    for (struct cgroup_name **at_ = (names)->by_number, *(name); at_ && at_ < (names)->by_number + (names)->end; \
         at_++)                                                                                                  \
        if (((name) = *at_))

int cgroup_names_init(struct cgroup_names *names, size_t capacity);
void cgroup_names_free(struct cgroup_names *names);

/*
 * Finds or adds the name of a cgroup, and takes over the identity. A newer cgroup's identity replaces an older one's.
 * Returns NULL if there is no room.
 */
struct cgroup_name *cgroup_names_get(struct cgroup_names *names, struct cgroup_identity *identity, uint64_t id);
void cgroup_names_remove(struct cgroup_names *names, struct cgroup_name *name);

/* A cgroup that is under 30 s old may be a short-lived job. */
static inline bool cgroup_name_is_young(const struct cgroup_name *name, uint64_t now_ns)
{
    return name->since_ns != 0 && now_ns < name->since_ns + 30 * NS_PER_SECOND;
}
