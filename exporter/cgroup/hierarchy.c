/* SPDX-License-Identifier: MIT */
#include "exporter/cgroup/hierarchy.h"

#include <sys/stat.h>

#include "exporter/base/file.h"
#include "exporter/base/util.h"

static bool has_file(const char *directory, const char *name)
{
    char path[PATH_MAX + 32];

    snprintf(path, sizeof(path), "%s/%s", directory, name);
    return access(path, F_OK) == 0;
}

static bool try_directory(const char *root, const char *below, bool v1, struct hierarchy *ret)
{
    snprintf(ret->path, sizeof(ret->path), "%s%s", streq(root, "/") ? "" : root, below);
    ret->v1 = v1;
    /* release_agent exists only in the real root of a v1 tree. cgroup.type exists everywhere but in cgroup2's. */
    ret->is_subtree = v1 ? !has_file(ret->path, "release_agent") : has_file(ret->path, "cgroup.type");
    return has_file(ret->path, v1 ? "cpu.shares" : "cgroup.controllers");
}

/* Searches mountinfo, whose lines read: ID PARENT DEVICE ROOT MOUNT_POINT OPTIONS... - TYPE SOURCE OPTIONS */
static bool try_mounts(const struct options *options, bool v1, struct hierarchy *ret)
{
    AUTO_BUF mounts = {0};
    char *rest, point[1024];

    /* With --path.rootfs we need the host's mount points and not our own, so read those of the host's pid 1. */
    if (file_read(&mounts, "%s/%s/mountinfo", options->procfs, streq(options->rootfs, "/") ? "self" : "1") < 0)
        return false;
    for (char *line = strtok_r(mounts.data, "\n", &rest); line; line = strtok_r(NULL, "\n", &rest))
        if (strstr(line, v1 ? " - cgroup " : " - cgroup2 ") && sscanf(line, "%*s %*s %*s %*s %1023s", point) == 1 &&
            try_directory(options->rootfs, point, v1, ret))
            return true;
    return false;
}

bool hierarchy_find_version(const struct options *options, bool v1, struct hierarchy *ret)
{
    /* If only --path.sysfs was changed, it points at some other tree, which the mount table does not describe. */
    bool use_mounts = streq(options->sysfs, "/sys") || !streq(options->rootfs, "/");

    return try_directory(options->sysfs, v1 ? "/fs/cgroup/cpu" : "/fs/cgroup", v1, ret) ||
           try_directory(options->sysfs, v1 ? "/fs/cgroup/cpu,cpuacct" : "/fs/cgroup/unified", v1, ret) ||
           (use_mounts && try_mounts(options, v1, ret));
}

int hierarchy_find(const struct options *options, struct hierarchy *ret, struct error *error)
{
    int wanted = options->cgroup_hierarchy;

    if ((wanted != HIERARCHY_V1 && hierarchy_find_version(options, false, ret)) ||
        (wanted != HIERARCHY_V2 && hierarchy_find_version(options, true, ret)))
        return 0;
    if (wanted != HIERARCHY_AUTO)
        return error_set(error, -ENODEV, "--cgroup.hierarchy: no %s at %s/fs/cgroup; mount it, or leave the flag out",
                         wanted == HIERARCHY_V1 ? "v1 cpu controller" : "cgroup2 file system", options->sysfs);
    return error_set(error, -ENOENT,
                     "no cgroup file system at %s/fs/cgroup; mount the host's there, or set --path.sysfs",
                     options->sysfs);
}

static uint64_t number_after(const struct hierarchy *hierarchy, const char *path, const char *file, const char *key)
{
    AUTO_BUF text = {0};
    const char *at = file_read(&text, "%s%s/%s", hierarchy->path, path, file) == 0 ? strstr(text.data, key) : NULL;

    return at ? strtoull(at + strlen(key), NULL, 10) : 0;
}

uint64_t hierarchy_demand_ns(const struct hierarchy *hierarchy, const char *path)
{
    if (hierarchy->v1)
        return number_after(hierarchy, path, "cpuacct.usage", "");
    return 1000 * (number_after(hierarchy, path, "cpu.stat", "usage_usec ") +
                   number_after(hierarchy, path, "cpu.pressure", "total="));
}

const char *hierarchy_relative(const struct hierarchy *hierarchy, const char *path)
{
    return skip_prefix(path, hierarchy->path) ?: path;
}

uint64_t hierarchy_cgroup_id(const struct hierarchy *hierarchy, const char *name)
{
    char path[2 * PATH_MAX];
    struct stat status;

    snprintf(path, sizeof(path), "%s/%s", hierarchy->path, hierarchy_relative(hierarchy, name));
    return !strstr(path, "/..") && stat(path, &status) == 0 && S_ISDIR(status.st_mode) ? status.st_ino : 0;
}
