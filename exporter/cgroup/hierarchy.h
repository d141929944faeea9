/* SPDX-License-Identifier: MIT */
/* Finds where the cgroup file system is mounted, and looks up cgroup ids in it. */
#pragma once

#include <limits.h>

#include "exporter/base/options.h"

/* A tree by which tasks are grouped: cgroup2's, or the v1 cpu controller's. */
struct hierarchy {
    char path[PATH_MAX];
    bool v1;
    bool is_subtree; /* only a container's part of the tree is visible, so paths differ from the host's */
};

/*
 * Finds the tree that --cgroup.hierarchy asks for, or returns -ENODEV. By default that is cgroup2 wherever it is
 * mounted, and otherwise v1; with neither it returns -ENOENT.
 */
int hierarchy_find(const struct options *options, struct hierarchy *ret, struct error *error);
bool hierarchy_find_version(const struct options *options, bool v1, struct hierarchy *ret);

/* The kernel's total of the time that a cgroup and all below it have run or waited, as far as it keeps one. */
uint64_t hierarchy_demand_ns(const struct hierarchy *hierarchy, const char *path);

/* `name` is a path within the hierarchy, or the directory's full path. Returns 0 if there is no such cgroup. */
uint64_t hierarchy_cgroup_id(const struct hierarchy *hierarchy, const char *name);

/* A cgroup's path from the hierarchy's root. Users may give it with the mount point in front. */
const char *hierarchy_relative(const struct hierarchy *hierarchy, const char *path);
