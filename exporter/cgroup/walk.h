/* SPDX-License-Identifier: MIT */
/* Lists the cgroups that may get a name of their own. */
#pragma once

#include <stdint.h>

#include "exporter/cgroup/layout.h"

/* One cgroup's directory. It is valid only during the call of the visitor. */
struct cgroup_folder {
    const char *path; /* from the hierarchy's root */
    uint64_t id;
    struct cgroup_layout layout;
};

typedef void cgroup_visitor(void *context, const struct cgroup_folder *directory);

/*
 * Visits each cgroup down to `depth`, and at any depth every service, user, pod and container, but nothing else inside
 * those. Parents come before their children. Returns 0, or -errno if some directory could not be listed.
 */
int cgroup_walk(const char *hierarchy, unsigned depth, cgroup_visitor *visit, void *context);
