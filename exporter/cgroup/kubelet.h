/* SPDX-License-Identifier: MIT */
/*
 * Finds the names of pods and containers. A cgroup's path holds only their ids, but the names are in the symbolic links
 * that kubelet makes in /var/log/containers.
 */
#pragma once

#include <dirent.h>
#include <stdbool.h>
#include <sys/stat.h>

#include "exporter/base/source.h"
#include "metrics/buf.h"

struct kubelet_link {
    char container_id[65]; /* a prefix, or empty, if kubelet had to truncate the link's name */
    char pod_uid[40];      /* empty where the link's target cannot be read */
    char namespace[64], pod[254], container[64];
};

struct kubelet_links {
    bool has_directory; /* it could be opened */
    struct buf items;   /* struct kubelet_link */
};

struct kubelet {
    struct source source;
    struct kubelet_links links; /* as of the last reading that has finished */
    bool is_due;                /* set it to have the links read even if their directory looks unchanged */

    struct kubelet_job {
        const char *rootfs;
        DIR *directory;     /* kept open, because perhaps only root may open it and privileges are dropped */
        struct stat status; /* of the directory, at the last reading */
        bool must_read, has_read, has_changed, has_warned;
        struct buf links;
    } job;
};

void kubelet_open(struct kubelet *kubelet, const char *rootfs);
void kubelet_close(struct kubelet *kubelet);

/* Brings kubelet->links up to date, and returns whether any may have come or gone. It calls source_finish. */
bool kubelet_follow(struct kubelet *kubelet);

/* Returns a container's link, or NULL. With an empty `container_id`, any link of the pod will do. */
const struct kubelet_link *kubelet_find(const struct kubelet_links *links, const char *pod_uid,
                                        const char *container_id);

/*
 * For a container that kubelet_find has just failed to find. Of the pod's links whose ids were cut and fit its own,
 * returns how many have the most digits. *ret_link is set to one of those.
 */
size_t kubelet_find_cut(const struct kubelet_links *links, const char *pod_uid, const char *container_id,
                        const struct kubelet_link **ret_link);

/* `target` is empty if the link could not be read. Returns false if this is not one of kubelet's links. */
bool kubelet_parse_link(const char *name, const char *target, struct kubelet_link *ret);
