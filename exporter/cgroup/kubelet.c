/* SPDX-License-Identifier: MIT */
#include "exporter/cgroup/kubelet.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>

#include "exporter/base/file.h"
#include "exporter/base/log.h"
#include "exporter/base/util.h"

#define LINKS_MAX 8192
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

static void warn_once(struct kubelet_job *job, const char *message)
{
    if (!job->has_warned)
        log_warn(message);
    job->has_warned = true;
}

static void open_directory(struct kubelet_job *job)
{
    int fd = file_open_in_root(job->rootfs, "/var/log/containers", O_RDONLY | O_DIRECTORY);
    DIR *opened = fd >= 0 ? fdopendir(fd) : NULL;

    if (!opened) {
        close_pointer(&fd);
        if (fd == -EACCES && !job->directory)
            warn_once(job, "cannot read /var/log/containers, so pods go by their ids; start as root or with "
                           "CAP_DAC_READ_SEARCH");
        return;
    }
    if (job->directory)
        closedir(job->directory);
    job->directory = opened;
}

/* Opens the directory, again if it has been replaced. */
static bool has_changed(struct kubelet_job *job)
{
    struct stat before = job->status, *now = &job->status;

    open_directory(job);
    if (!job->directory || fstat(dirfd(job->directory), now) < 0)
        return false;
    /* A container's mount of the old directory never shows the new one. */
    if (now->st_nlink == 0 && before.st_nlink == 0)
        warn_once(job, "/var/log/containers was removed, so new pods go by their ids; if the exporter runs in a "
                       "container, restart it once the directory is back");
    return now->st_ino != before.st_ino || now->st_mtim.tv_sec != before.st_mtim.tv_sec ||
           now->st_mtim.tv_nsec != before.st_mtim.tv_nsec;
}

static void read_links(void *argument)
{
    struct kubelet_job *job = argument;
    /* A link that is made in the same clock tick as the one before leaves the directory's time as it is. */
    bool had_changed = job->has_changed;

    job->has_changed = has_changed(job);
    job->has_read = job->directory && (job->has_changed || had_changed || job->must_read);
    if (!job->has_read)
        return;
    rewinddir(job->directory);
    for (const struct dirent *entry; (entry = readdir(job->directory));) {
        char target[PATH_MAX];
        ssize_t len = readlinkat(dirfd(job->directory), entry->d_name, target, sizeof(target) - 1);
        struct kubelet_link link;

        target[len > 0 ? len : 0] = '\0';
        if (!kubelet_parse_link(entry->d_name, target, &link))
            continue;
        if (job->links.len == LINKS_MAX * sizeof(link)) {
            warn_once(job,
                      "/var/log/containers has more than 8,192 links, so some pods go by their ids; remove old ones");
            return;
        }
        buf_put(&job->links, &link, sizeof(link));
    }
}

void kubelet_open(struct kubelet *kubelet, const char *rootfs)
{
    *kubelet = (struct kubelet){.job.rootfs = rootfs};
    source_open(&kubelet->source, "kubelet_links", read_links, &kubelet->job);
}

bool kubelet_follow(struct kubelet *kubelet)
{
    struct kubelet_job *job = &kubelet->job;

    if (source_is_free(&kubelet->source)) {
        job->must_read = kubelet->is_due;
        kubelet->is_due = false;
    }
    if (!source_run(&kubelet->source) || !job->has_read)
        return false;

    bool differs = job->has_changed || job->links.len != kubelet->links.items.len;
    buf_free(&kubelet->links.items);
    kubelet->links = (struct kubelet_links){true, job->links};
    job->links = (struct buf){0};
    return differs;
}

void kubelet_close(struct kubelet *kubelet)
{
    source_close(&kubelet->source);
    if (kubelet->job.directory)
        closedir(kubelet->job.directory);
    buf_free(&kubelet->job.links);
    buf_free(&kubelet->links.items);
}

const struct kubelet_link *kubelet_find(const struct kubelet_links *links, const char *pod_uid,
                                        const char *container_id)
{
    for (size_t i = 0; i < links->items.len / sizeof(struct kubelet_link); i++) {
        const struct kubelet_link *link = (const struct kubelet_link *)links->items.data + i;

        if (*container_id ? strlen(link->container_id) >= SURE_ID_LEN && skip_prefix(container_id, link->container_id)
                          : streq(link->pod_uid, pod_uid))
            return link;
    }
    return NULL;
}

size_t kubelet_find_cut(const struct kubelet_links *links, const char *pod_uid, const char *container_id,
                        const struct kubelet_link **ret_link)
{
    size_t n = 0, best_len = 0;

    for (size_t i = 0; i < links->items.len / sizeof(struct kubelet_link); i++) {
        const struct kubelet_link *link = (const struct kubelet_link *)links->items.data + i;
        size_t len = strlen(link->container_id);

        if (len < best_len || !streq(link->pod_uid, pod_uid) || !skip_prefix(container_id, link->container_id))
            continue;
        n = len > best_len ? 1 : n + 1;
        best_len = len;
        *ret_link = link;
    }
    return n;
}
