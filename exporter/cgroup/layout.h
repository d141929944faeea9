/* SPDX-License-Identifier: MIT */
/* Classifies a cgroup by the way that systemd, container runtimes and batch systems name their directories. */
#pragma once

#include <stdbool.h>
#include <string.h>

#define SHORT_ID_LEN 12 /* of a container's id, as `docker ps` prints it */

enum cgroup_kind {
    CGROUP_PLAIN,  /* a slice, or anything unknown */
    CGROUP_UNIT,   /* a service, a scope or a user */
    CGROUP_TENANT, /* a container outside Kubernetes, a batch job or a virtual machine */
    CGROUP_GUEST,  /* a system container, which has units of its own */
    CGROUP_POD,
    CGROUP_CONTAINER,  /* in a pod */
    CGROUP_SANDBOX,    /* runs all the containers of its pod */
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

/*
 * A glob that starts with a slash must match the whole path, and any other glob its last levels. A * does not match a
 * slash. A backslash stands for itself, because systemd puts it in names.
 */
bool cgroup_path_matches(const char *path, const char *glob);

/* The length of the parent's path, where that of a cgroup is the first `len` bytes. 1 for the root, and 0 beyond. */
size_t cgroup_parent_len(const char *path, size_t len);

/* Goes from a cgroup up to the last one below the root. */
#define FOR_EACH_LEVEL(len, path) for (size_t(len) = strlen(path); (len) > 1; (len) = cgroup_parent_len(path, len))

/* Whether the path `inner` is at or below the cgroup whose path is the first `len` bytes of `top`. */
bool cgroup_is_within(const char *inner, const char *top, size_t len);

/* The QoS class of a pod, or of a container in one, by its path: "guaranteed", "burstable" or "besteffort". */
const char *cgroup_qos(const char *path);
