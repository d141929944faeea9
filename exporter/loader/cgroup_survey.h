/* SPDX-License-Identifier: MIT */
/*
 * Does the reading for one walk of the cgroup tree, on two sources: the tree itself, and the processes of pods that
 * kubelet's links do not explain. cgroup_tree.c applies what they find.
 */
#pragma once

#include "exporter/base/source.h"
#include "exporter/cgroup/identity.h"

struct known_cgroup {
    uint64_t id, parent_id, fallback_id;
    uint64_t since_ns;
    struct cgroup_name *name; /* or NULL */
    uint32_t entry;           /* its value in the kernel's map, or 0 if it is not there */
    bool goes_last, is_standby;
    bool is_settled; /* its name will not change */

    /* During a walk, the walk's thread reads `id` and these, and writes `is_present`. */
    bool wants_folder, wants_demand, is_present;
};

/* Sorted by id, which is the first field. */
struct known_cgroups {
    struct known_cgroup *items;
    size_t n;
};

struct known_cgroup *known_cgroups_find(const struct known_cgroups *known, uint64_t id);
void known_cgroups_sort(struct known_cgroups *known);

/* A cgroup that is new, or whose folder was asked for. */
struct found_cgroup {
    struct cgroup_directory folder;
    uint64_t demand_ns, age_ns;
    bool is_identified; /* cgroup_identify has run, and the next two are its results */
    enum naming naming;
    struct cgroup_identity *identity; /* whoever takes it sets this to NULL */
    struct found_cgroup *next;
    char path[];
};

/* The cgroups that a partial walk looks for. */
struct survey_route {
    struct buf ids, paths;
};

struct survey {
    struct source tree_source, pod_source;

    /* The job of tree_source. */
    struct namer namer; /* its links are left out */
    const struct known_cgroups *known;
    size_t room, reserve;      /* for new cgroups. The last `reserve` places are for successors */
    struct buf successors;     /* of survey_expect_successor */
    bool is_partial;           /* it looks only for the cgroups in `route` */
    struct survey_route route; /* a walk replaces it with the cgroups that it found */
    bool reads_newborns;       /* whether to read the demand of new cgroups */
    struct survey_route next_route;
    struct found_cgroup *all_found, **last;
    size_t n_unlisted;
    int error;

    /* The job of pod_source. */
    struct kubelet_links links;
    struct found_cgroup *pods;
};

void survey_open(struct survey *survey, const struct namer *namer, const struct known_cgroups *known);
void survey_close(struct survey *survey);

/* Lets a new cgroup use the reserve if it takes over from this one, as after a restart: by its path, or in its pod. */
void survey_expect_successor(struct survey *survey, const struct cgroup_identity *identity);

/* Adds a cgroup to the route of the next walk. */
void survey_add_to_route(struct survey *survey, uint64_t id, const char *path);
/* Call after the last survey_add_to_route. A walk that is not partial enters every directory. */
void survey_plan_walk(struct survey *survey, bool is_partial);
/* Whether that walk is sure to come to a cgroup, if it still exists. */
bool survey_will_enter(const struct survey *survey, uint64_t id);

/* Identifies the cgroups that were found, as far as that is possible by now. It calls source_finish. */
void survey_identify(struct survey *survey, const struct kubelet_links *links);

void survey_free_found(struct survey *survey);
