/* SPDX-License-Identifier: MIT */
/* Follows the cgroup tree, and keeps the kernel's map from cgroup id to slot in step with it. */
#pragma once

#include "exporter/cgroup/hybrid.h"
#include "exporter/loader/cgroup_names.h"
#include "exporter/loader/cgroup_survey.h"
#include "exporter/loader/health.h"

struct cgroup_tree {
    /* The owner sets these two once the object has loaded. */
    int map_fd;
    volatile struct sched_policy *policy;

    struct hierarchy hierarchy;
    const struct options *options;
    struct hybrid hybrid;
    struct kubelet kubelet;
    struct survey survey;
    bool is_plain_folders; /* not a cgroup file system, so the kernel reports nothing about it */
    struct table_status *table;
    struct loss *unlisted;

    struct known_cgroups known; /* as of the last walk */
    uint64_t walks, walked_ns, whole_walk_due_ns, events, event_ns, epoch_ns;
    int walk_error;
    bool walk_again;
    bool has_pods; /* it has ever had one */
};

/* Returns -ENOENT if the host has no cgroups. */
int cgroup_tree_open(struct cgroup_tree *tree, const struct options *options, struct health *health,
                     struct error *error);
void cgroup_tree_close(struct cgroup_tree *tree);

/* Walks the tree if it may have changed, and brings the names up to date. Returns whether it did. It calls
 * source_finish. */
bool cgroup_tree_follow(struct cgroup_tree *tree, struct cgroup_names *names);

/* Makes the next cgroup_tree_follow read everything again. */
void cgroup_tree_reload(struct cgroup_tree *tree);

/* Writes each cgroup's slot to the kernel's map, and works out which guests and pods are needed. */
void cgroup_tree_publish(struct cgroup_tree *tree, const struct cgroup_names *names);

/* Makes every thread look up its cgroup again, if the kernel's map has changed or it is time. Call twice a second. */
void cgroup_tree_renew_epoch(struct cgroup_tree *tree, uint64_t now_ns);
