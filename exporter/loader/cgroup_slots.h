/* SPDX-License-Identifier: MIT */
/* Gives slots to names, and takes them back. cgroup_slots.c explains a slot's life. */
#pragma once

#include "exporter/loader/demand.h"

/* What the owner of the counters does as slots change hands. */
struct slot_operations {
    void (*take)(void *context, unsigned slot);           /* its counters are to count from now, for its new name */
    int (*open)(void *context, struct cgroup_name *name); /* the name's series are about to begin, or to resume */
    void (*close)(void *context, unsigned slot, uint64_t now_ns); /* its name is about to lose it */
    void (*forget)(void *context, struct cgroup_name *name);      /* the name, which has had series, is about to go */
    void (*scrub)(void *context, const bool *by_slot);   /* remove these slots from the kernel's records of what ran */
    uint64_t (*demand_ns)(void *context, unsigned slot); /* a running total of its time on a CPU and waiting for one */
};

struct cgroup_slot {
    struct cgroup_name *name; /* NULL while it is free, and in the last part of being freed */
    struct cgroup_name *heir; /* the name that is to have it next, or NULL */
    uint64_t released_ns;     /* 0 unless it is being freed */
    uint64_t scrubbed_ns;
};

struct cgroup_slots {
    /* The owner sets these, and two in `tree`, between cgroup_slots_open and the first update. */
    __u64 *has_run; /* the kernel's marks, by the names' numbers */
    const struct slot_operations *operations;
    void *context;

    bool series_are_short; /* the owner sets this while it needs dead names to give up their series early */

    struct cgroup_tree tree;
    struct demand_reader demand;
    struct cgroup_names names;
    size_t n_slots; /* 0 while switched off */
    struct cgroup_slot *slots;
    struct table_status *name_table; /* the names that have series */
    struct loss *denied, *forgotten;
    bool has_changed; /* since the kernel's map was last written */
};

int cgroup_slots_open(struct cgroup_slots *slots, const struct options *options, struct health *health,
                      struct error *error);
void cgroup_slots_close(struct cgroup_slots *slots);

/* Call twice a second. It calls source_finish. */
void cgroup_slots_update(struct cgroup_slots *slots);

/* The slot whose `cgroup` or `path` label has this value, or -ENOENT. */
int cgroup_slots_find(const struct cgroup_slots *slots, const char *name_or_path);

/* Whether a name has a slot, and the kernel has marked it since the last update. */
static inline bool cgroup_slots_has_just_run(const struct cgroup_slots *slots, const struct cgroup_name *name)
{
    return name->slot >= SLOT_FIRST_NAMED && __atomic_load_n(&slots->has_run[name->number], __ATOMIC_RELAXED);
}

/* NULL for a slot that has no name. */
static inline struct cgroup_name *cgroup_slots_name(const struct cgroup_slots *slots, size_t slot)
{
    return slot < slots->n_slots ? slots->slots[slot].name : NULL;
}
