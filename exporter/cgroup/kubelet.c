/* SPDX-License-Identifier: MIT */
#include "exporter/cgroup/kubelet.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>

#include "exporter/base/file.h"
#include "exporter/base/log.h"
#include "exporter/base/util.h"

#define LINKS_MAX 8192
#define LINKS_STEP 64
#define SURE_ID_LEN 12 /* fewer digits of an id may fit another container too */

/*
 * A link's target is .../NAMESPACE_POD_UID/CONTAINER/RESTARTS.log, and is never truncated. The underscores are safe to
 * split at, because Kubernetes allows none in a name.
 */
static bool parse_target(const char *target, struct kubelet_link *link)
{
    const char *at = target + strlen(target);
    int end = 0;

    for (int slashes = 0; at > target && slashes < 3;)
        slashes += *--at == '/';
    sscanf(at, "/%63[^_/]_%253[^_/]_%39[^_/]/%63[^/]/%n", link->namespace, link->pod, link->pod_uid, link->container,
           &end);
    return end > 0;
}

/* A link's name is POD_NAMESPACE_CONTAINER-ID.log. kubelet truncates the part before .log to 251 bytes. */
bool kubelet_parse_link(const char *name, const char *target, struct kubelet_link *ret)
{
    struct kubelet_link link = {0};
    int len = (int)strlen(name) - (int)strlen(".log"), id_at = 0;

    if (!has_suffix(name, ".log"))
        return false;
    if (parse_target(target, &link)) {
        id_at = (int)(strlen(link.pod) + strlen(link.namespace) + strlen(link.container) + strlen("__-"));
    } else {
        int container_at = 0;

        link = (struct kubelet_link){0};
        sscanf(name, "%253[^_]_%63[^_]_%n", link.pod, link.namespace, &container_at);
        id_at = (int)(strrchr(name, '-') ? strrchr(name, '-') - name : 0) + 1;
        /* Without the pod's UID, only the id can tell which container this link is for. */
        if (container_at == 0 || id_at <= container_at || len - id_at < SURE_ID_LEN)
            return false;
        snprintf(link.container, sizeof(link.container), "%.*s", id_at - 1 - container_at, name + container_at);
    }
    if (id_at < len)
        snprintf(link.container_id, sizeof(link.container_id), "%.*s", len - id_at, name + id_at);
    *ret = link;
    return true;
}

static void warn_once(struct kubelet *kubelet, const char *message)
{
    if (!kubelet->has_warned)
        log_warn(message);
    kubelet->has_warned = true;
}

static void open_directory(struct kubelet *kubelet)
{
    int fd = file_open_in_root(kubelet->rootfs, "/var/log/containers", O_RDONLY | O_DIRECTORY);
    DIR *opened = fd >= 0 ? fdopendir(fd) : NULL;

    if (!opened) {
        close_pointer(&fd);
        if (fd == -EACCES && !kubelet->directory)
            warn_once(kubelet, "cannot read /var/log/containers, so pods go by their ids; start as root or with "
                               "CAP_DAC_READ_SEARCH");
        return;
    }
    if (kubelet->directory)
        closedir(kubelet->directory);
    kubelet->directory = opened;
}

bool kubelet_follow(struct kubelet *kubelet)
{
    struct stat before = kubelet->status, *now = &kubelet->status;

    open_directory(kubelet);
    if (!kubelet->directory || fstat(dirfd(kubelet->directory), now) < 0)
        return false;
    /* A container's mount of the old directory never shows the new one. */
    if (now->st_nlink == 0 && before.st_nlink == 0)
        warn_once(kubelet, "/var/log/containers was removed, so new pods go by their ids; if the exporter runs in a "
                           "container, restart it once the directory is back");
    return now->st_ino != before.st_ino || now->st_mtim.tv_sec != before.st_mtim.tv_sec ||
           now->st_mtim.tv_nsec != before.st_mtim.tv_nsec;
}

void kubelet_close(struct kubelet *kubelet)
{
    if (kubelet->directory)
        closedir(kubelet->directory);
    free(kubelet->links);
    *kubelet = (struct kubelet){0};
}

static void read_links(struct kubelet *kubelet)
{
    kubelet->n_links = 0;
    rewinddir(kubelet->directory);
    for (const struct dirent *entry; kubelet->n_links < LINKS_MAX && (entry = readdir(kubelet->directory));) {
        char target[PATH_MAX];
        ssize_t len = readlinkat(dirfd(kubelet->directory), entry->d_name, target, sizeof(target) - 1);

        target[len > 0 ? len : 0] = '\0';
        if (kubelet->n_links % LINKS_STEP == 0) {
            struct kubelet_link *links = reallocarray(kubelet->links, kubelet->n_links + LINKS_STEP, sizeof(*links));

            if (!links)
                return;
            kubelet->links = links;
        }
        kubelet->n_links += kubelet_parse_link(entry->d_name, target, &kubelet->links[kubelet->n_links]);
    }
}

const struct kubelet_link *kubelet_find(struct kubelet *kubelet, const char *pod_uid, const char *container_id)
{
    if (kubelet->is_stale && kubelet->directory)
        read_links(kubelet);
    kubelet->is_stale = false;

    for (size_t i = 0; i < kubelet->n_links; i++) {
        const struct kubelet_link *link = &kubelet->links[i];

        if (*container_id ? strlen(link->container_id) >= SURE_ID_LEN && skip_prefix(container_id, link->container_id)
                          : streq(link->pod_uid, pod_uid))
            return link;
    }
    return NULL;
}

size_t kubelet_find_cut(const struct kubelet *kubelet, const char *pod_uid, const char *container_id,
                        const struct kubelet_link **ret_link)
{
    size_t n = 0, best_len = 0;

    for (size_t i = 0; i < kubelet->n_links; i++) {
        const struct kubelet_link *link = &kubelet->links[i];
        size_t len = strlen(link->container_id);

        if (len < best_len || !streq(link->pod_uid, pod_uid) || !skip_prefix(container_id, link->container_id))
            continue;
        n = len > best_len ? 1 : n + 1;
        best_len = len;
        *ret_link = link;
    }
    return n;
}
