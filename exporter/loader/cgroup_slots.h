/* SPDX-License-Identifier: MIT */
#pragma once

#include "bpf/abi/sched.h"
#include "exporter/cgroup/identity.h"
#include "exporter/loader/health.h"

/*
 * Decides which cgroups have a name, and which slot each name has. A slot belongs to the name, not to the cgroup,
 * so a service that restarts continues its series.
 */

struct cgroup_slot {
    struct cgroup_identity *identity; /* NULL while free */
    uint64_t newest_id;               /* the cgroup that the identity describes */
    uint64_t dead_since_ns;           /* 0 while a cgroup has this name */
    uint64_t seen_in_walk;
};

struct cgroup_slots {
    /* The owner sets these between cgroup_slots_open and the first update. */
    int map_fd;
    volatile struct sched_policy *policy;
    void (*on_change)(void *context, unsigned slot); /* a slot has got a name, or lost it */
    void *context;

    struct hierarchy hierarchy;
    struct namer namer;
    size_t n_slots; /* 0 while switched off */
    struct cgroup_slot *slots;
    void *by_name;
    struct table_status *name_table, *known_table;
    struct loss *unlisted;

    struct known_cgroup *known; /* by id, as of the last walk */
    size_t n_known;
    uint32_t max_known;
    uint64_t walks, walked_ns, events, event_ns, epoch_ns;
    int walk_error;
    bool walk_again, some_want_a_slot, has_no_events;
};

int cgroup_slots_open(struct cgroup_slots *slots, const struct options *options, struct health *health,
                      struct error *error);
void cgroup_slots_close(struct cgroup_slots *slots);

/* Walks the hierarchy if it may have changed. A new name needs two walks, so a cgroup of milliseconds gets none. */
void cgroup_slots_update(struct cgroup_slots *slots, uint64_t now_ns);

/* The slot whose `cgroup` or `path` label has this value, or -ENOENT. */
int cgroup_slots_find(const struct cgroup_slots *slots, const char *name_or_path);

/* NULL for a slot that has no name. */
static inline const struct cgroup_identity *cgroup_slots_identity(const struct cgroup_slots *slots, size_t slot)
{
    return slot < slots->n_slots ? slots->slots[slot].identity : NULL;
}
