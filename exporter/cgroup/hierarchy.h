/* SPDX-License-Identifier: MIT */
#pragma once

#include <limits.h>

#include "exporter/base/options.h"

/* The cgroup tree that tasks are told apart by: cgroup2 wherever there is one, else the v1 cpu controller's. */
struct hierarchy {
    char path[PATH_MAX];
    bool v1;
    bool is_subtree; /* a container's own view, in which paths are not the host's */
};

int hierarchy_find(const struct options *options, struct hierarchy *ret, struct error *error);

/* Takes the path within the hierarchy, or the folder's whole path. Returns 0 for no such cgroup. */
uint64_t hierarchy_cgroup_id(const struct hierarchy *hierarchy, const char *name);
