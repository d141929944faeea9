/* SPDX-License-Identifier: MIT */
/* Classifies a cgroup by the way that systemd and the container runtimes name their directories. */
#pragma once

#include <stdbool.h>

enum cgroup_kind {
    CGROUP_PLAIN, /* a slice, or anything unknown */
    CGROUP_LEAF,  /* a service, a scope, a user or a container outside Kubernetes */
    CGROUP_POD,
    CGROUP_CONTAINER,  /* in a pod */
    CGROUP_POD_HELPER, /* anything else in a pod, such as CRI-O's conmon */
};

/* A field that does not apply is empty. */
struct cgroup_layout {
    enum cgroup_kind kind;
    const char *unit; /* points into the path */
    const char *qos;
    bool is_best_effort; /* a BestEffort pod, a cgroup inside one, or the parent of them all */
    char pod_uid[40];
    char container_id[65];
};

/* `path` starts at the hierarchy's root. `parent` is the parent directory's layout, or NULL for the root. */
void cgroup_layout_of(const char *path, const struct cgroup_layout *parent, struct cgroup_layout *ret);
