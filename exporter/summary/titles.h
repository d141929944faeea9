/* SPDX-License-Identifier: MIT */
/*
 * Who manages a cgroup, and what they call it: a unit for systemd, a container for Docker, and a pod for Kubernetes. A
 * cgroup is given as the first `len` bytes of a path.
 */
#pragma once

#include <limits.h>
#include <string.h>

#include "exporter/history/activity.h"
#include "metrics/buf.h"

#define ALPHANUMERIC "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789"

enum manager {
    MANAGER_NONE,
    MANAGER_SYSTEMD,
    MANAGER_DOCKER,
    MANAGER_PODMAN,
    MANAGER_KUBELET,
};

struct managed {
    enum manager manager;
    char name[NAME_MAX + 1];
};

struct managed manager_of(const char *whole, size_t len);

/* What a person calls it, such as "db.service". Neither is quoted. */
void title_put(struct buf *out, const struct activity *cgroup);
void title_put_path(struct buf *out, const char *path, size_t len);

static inline bool has_only(const char *text, size_t len, const char *allowed)
{
    return len > 0 && strspn(text, allowed) >= len;
}
