/* SPDX-License-Identifier: MIT */
#include "exporter/summary/titles.h"

#include "exporter/base/util.h"
#include "exporter/cgroup/layout.h"

/* Inside a unit, container or guest, a name such as x.service belongs to some other systemd. */
struct managed manager_of(const char *whole, size_t len)
{
    struct cgroup_layout layout = {0};
    struct managed managed = {MANAGER_NONE};
    bool is_nested = false;
    char path[PATH_MAX];

    if (len <= 1 || len >= sizeof(path))
        return managed;
    for (size_t end = 2; end <= len; end++) {
        if (end < len && whole[end] != '/')
            continue;

        const struct cgroup_layout parent = layout;
        snprintf(path, sizeof(path), "%.*s", (int)end, whole);
        cgroup_layout_of(path, &parent, &layout);
        is_nested |= parent.kind != CGROUP_PLAIN;
    }

    const char *name = strrchr(path, '/') + 1;
    if (*layout.pod_uid || (strstr(path, "kubepods") && (strstr(name, "burstable") || strstr(name, "besteffort")))) {
        managed.manager = MANAGER_KUBELET;
    } else if (*layout.container_id && (skip_prefix(name, "libpod-") || strstr(path, "/docker"))) {
        managed.manager = skip_prefix(name, "libpod-") ? MANAGER_PODMAN : MANAGER_DOCKER;
        snprintf(managed.name, sizeof(managed.name), "%.*s", SHORT_ID_LEN, layout.container_id);
    } else if (*layout.unit && !is_nested && has_only(name, strlen(name), ALPHANUMERIC ":_.-@\\")) {
        managed.manager = MANAGER_SYSTEMD;
        /* systemd puts _ before a name that could be taken for a controller's file. */
        snprintf(managed.name, sizeof(managed.name), "%s", name + (name[0] == '_'));
    }
    return managed;
}

void title_put_path(struct buf *out, const char *path, size_t len)
{
    struct managed managed = manager_of(path, len);

    if (len == 1)
        buf_puts(out, "the root cgroup");
    else if (managed.name[0])
        buf_printf(out, "%s%s", managed.manager == MANAGER_SYSTEMD ? "" : "container ", managed.name);
    else
        buf_put(out, path, len);
}

void title_put(struct buf *out, const struct activity *cgroup)
{
    if (cgroup->alias)
        buf_puts(out, cgroup->alias);
    else if (cgroup->name[0] == '/')
        title_put_path(out, cgroup->name, strlen(cgroup->name));
    else if (streq(cgroup->name, "other"))
        buf_puts(out, "cgroups without a name");
    else
        buf_puts(out, streq(cgroup->name, "kernel") ? "kernel threads" : cgroup->name);
}
