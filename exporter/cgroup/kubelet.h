/* SPDX-License-Identifier: MIT */
/*
 * Finds the names of pods and containers. A cgroup's path holds only their ids, but the names are in the symbolic links
 * that kubelet makes in /var/log/containers.
 */
#pragma once

#include <dirent.h>
#include <stdbool.h>

struct kubelet_link {
    char container_id[65]; /* a prefix, or empty, if kubelet had to truncate the link's name */
    char pod_uid[40];      /* empty where the link's target cannot be read */
    char namespace[64], pod[254], container[64];
};

/* Set rootfs; the rest starts as zeros. */
struct kubelet {
    const char *rootfs;
    DIR *directory; /* kept open, because perhaps only root may open it and privileges are dropped */
    bool is_stale, has_warned;
    size_t n_links;
    struct kubelet_link *links;
};

/* Opens the directory of links unless it is open already. Returns false if it cannot be opened. */
bool kubelet_open(struct kubelet *kubelet);
void kubelet_close(struct kubelet *kubelet);

/*
 * Returns a container's link, or NULL. With an empty `container_id`, any link of the pod will do. If the caller has set
 * is_stale, the directory is read again first.
 */
const struct kubelet_link *kubelet_find(struct kubelet *kubelet, const char *pod_uid, const char *container_id);

/* `target` is empty if the link could not be read. Returns false if this is not one of kubelet's links. */
bool kubelet_parse_link(const char *name, const char *target, struct kubelet_link *ret);
