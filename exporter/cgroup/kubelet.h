/* SPDX-License-Identifier: MIT */
/*
 * Finds the names of pods and containers. A cgroup's path holds only their ids, but the names are in the symbolic links
 * that kubelet makes in /var/log/containers.
 */
#pragma once

#include <dirent.h>
#include <stdbool.h>
#include <sys/stat.h>

struct kubelet_link {
    char container_id[65]; /* a prefix, or empty, if kubelet had to truncate the link's name */
    char pod_uid[40];      /* empty where the link's target cannot be read */
    char namespace[64], pod[254], container[64];
};

/* Set rootfs; the rest starts as zeros. */
struct kubelet {
    const char *rootfs;
    DIR *directory;     /* kept open, because perhaps only root may open it and privileges are dropped */
    struct stat status; /* of the directory, at the last kubelet_follow */
    bool is_stale, has_warned;
    size_t n_links;
    struct kubelet_link *links;
};

/*
 * Opens the directory of links, or opens it again if it has been replaced. Returns whether links may have come or gone
 * since the last call.
 */
bool kubelet_follow(struct kubelet *kubelet);
void kubelet_close(struct kubelet *kubelet);

/*
 * Returns a container's link, or NULL. With an empty `container_id`, any link of the pod will do. If the caller has set
 * is_stale, the directory is read again first.
 */
const struct kubelet_link *kubelet_find(struct kubelet *kubelet, const char *pod_uid, const char *container_id);

/*
 * For a container that kubelet_find has just failed to find. Of the pod's links whose ids were cut and fit its own,
 * returns how many have the most digits. *ret_link is set to one of those.
 */
size_t kubelet_find_cut(const struct kubelet *kubelet, const char *pod_uid, const char *container_id,
                        const struct kubelet_link **ret_link);

/* `target` is empty if the link could not be read. Returns false if this is not one of kubelet's links. */
bool kubelet_parse_link(const char *name, const char *target, struct kubelet_link *ret);
