/* SPDX-License-Identifier: MIT */
/* Finds where the cgroup file system is mounted, and looks up cgroup ids in it. */
#pragma once

#include <limits.h>

#include "exporter/base/options.h"

/* The tree by which tasks are grouped: cgroup2 wherever it is mounted, and otherwise the v1 cpu controller's. */
struct hierarchy {
    char path[PATH_MAX];
    bool v1;
    bool is_subtree; /* only a container's part of the tree is visible, so paths differ from the host's */
};

int hierarchy_find(const struct options *options, struct hierarchy *ret, struct error *error);

/* `name` is a path within the hierarchy, or the directory's full path. Returns 0 if there is no such cgroup. */
uint64_t hierarchy_cgroup_id(const struct hierarchy *hierarchy, const char *name);
