/* SPDX-License-Identifier: MIT */
/* Finds the paths of a set of cgroup ids, in one walk of the tree. */
#pragma once

#include "exporter/cgroup/hierarchy.h"

/* Say which ids are wanted, read the tree, and then ask for the paths. All zeros is empty. */
struct cgroup_paths {
    void *by_id;
};

void cgroup_paths_want(struct cgroup_paths *paths, uint64_t id);
void cgroup_paths_read(struct cgroup_paths *paths, const struct hierarchy *hierarchy);
/* Empty for a cgroup that was not found. */
const char *cgroup_paths_get(const struct cgroup_paths *paths, uint64_t id);
void cgroup_paths_free(struct cgroup_paths *paths);
