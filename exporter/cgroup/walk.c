/* SPDX-License-Identifier: MIT */
/*
 * A depth-first walk of the cgroup tree, pruned by what each directory is (layout.h). It descends through slices and
 * other plain directories, and through pods to reach their containers. It stops at a service, a user or a container,
 * because the cgroups inside one count under its name. A cgroup's id is its directory's inode number, so readdir
 * supplies it. Cgroups come and go during the walk, and one that has vanished is not an error.
 */
#include "exporter/cgroup/walk.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>

#include "exporter/base/util.h"

#define LEVELS_MAX 16

struct walk {
    unsigned depth;
    cgroup_visitor *visit;
    void *context;
    char path[LEVELS_MAX * (NAME_MAX + 1) + 1];
    int error;
};

static bool may_hold_names(const struct cgroup_folder *directory)
{
    /* containerd keeps pods inside its own service when its cgroup driver is not kubelet's. */
    return directory->layout.kind == CGROUP_PLAIN || directory->layout.kind == CGROUP_POD ||
           streq(directory->layout.unit, "containerd.service");
}

/* A directory has two hard links plus one per subdirectory. Testing that saves listing a leaf's fifty control files. */
static bool is_childless(int parent_fd, const char *name)
{
    struct stat status;

    return fstatat(parent_fd, name, &status, AT_SYMLINK_NOFOLLOW) < 0 || status.st_nlink == 2;
}

static void walk_below(struct walk *walk, int parent_fd, const char *name, const struct cgroup_folder *directory,
                       unsigned level)
{
    int fd = openat(parent_fd, name, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    DIR *entries = fd >= 0 ? fdopendir(fd) : NULL;
    size_t len = level > 1 ? strlen(walk->path) : 0;

    if (!entries) {
        if (errno != ENOENT && errno != ENODEV) /* those two mean that the cgroup has just been removed */
            walk->error = -errno;
        close_pointer(&fd);
        return;
    }
    for (const struct dirent *entry; (entry = readdir(entries));) {
        struct cgroup_folder child = {.path = walk->path, .id = entry->d_ino};

        if (entry->d_type != DT_DIR || streq(entry->d_name, ".") || streq(entry->d_name, ".."))
            continue;
        snprintf(walk->path + len, sizeof(walk->path) - len, "/%s", entry->d_name);
        cgroup_layout_of(walk->path, &directory->layout, &child.layout);
        if (directory->layout.kind == CGROUP_LEAF && child.layout.kind != CGROUP_CONTAINER)
            continue;
        if (child.layout.kind == CGROUP_PLAIN ? level <= walk->depth : child.layout.kind != CGROUP_POD_HELPER)
            walk->visit(walk->context, &child);
        if (level < LEVELS_MAX && may_hold_names(&child) && !is_childless(fd, entry->d_name))
            walk_below(walk, fd, entry->d_name, &child, level + 1);
    }
    closedir(entries);
}

int cgroup_walk(const char *hierarchy, unsigned depth, cgroup_visitor *visit, void *context)
{
    struct walk walk = {.depth = depth, .visit = visit, .context = context, .path = "/"};
    struct cgroup_folder root = {.path = walk.path};
    struct stat status;

    if (stat(hierarchy, &status) < 0)
        return -errno;
    root.id = status.st_ino;
    cgroup_layout_of(root.path, NULL, &root.layout);
    visit(context, &root);
    walk_below(&walk, AT_FDCWD, hierarchy, &root, 1);
    return walk.error;
}
