/* SPDX-License-Identifier: MIT */
/* Lists the cgroups that may get a name of their own. */
#pragma once

#include "exporter/base/options.h"
#include "exporter/cgroup/layout.h"
#include "metrics/buf.h"

/* One cgroup's directory. It is valid only during the call of the visitor. */
struct cgroup_directory {
    const char *path; /* from the hierarchy's root */
    uint64_t id;
    uint64_t parent_id;   /* the nearest cgroup above it that was visited, or 0 for the root */
    uint64_t fallback_id; /* the nearest guest or pod above it, or 0 */
    const char *glob;     /* of the --cgroup.name or --cgroup.merge that matches it, or NULL */
    bool is_merged;       /* it is a --cgroup.merge */
    bool has_children;
    struct cgroup_layout layout;
};

typedef void cgroup_visitor(void *context, const struct cgroup_directory *directory);

/* Parents come before their children. Returns 0, or -errno if some directory could not be listed. */
int cgroup_walk(const char *hierarchy, const struct options *options, cgroup_visitor *visit, void *context);

/*
 * The same, but it comes only to the cgroups at some paths, and to those above them. It lists no directory, so its cost
 * does not grow with their siblings. `paths` holds C strings, one after the other.
 */
int cgroup_walk_to(const char *hierarchy, const struct options *options, const struct buf *paths, cgroup_visitor *visit,
                   void *context);
