/* SPDX-License-Identifier: MIT */
/*
 * A depth-first walk of the cgroup tree. Whether a directory is visited depends on what it is (layout.h) and on what
 * encloses it. Out in the open, and inside a guest, every unit is visited, and plain directories down to
 * --cgroup.depth. Inside a unit or a container, only other tenants' cgroups are: containers, jobs, machines and pods.
 * Below a match of --cgroup.name or --cgroup.merge, only further matches are.
 *
 * A cgroup's id is its directory's inode number, so readdir supplies it. Cgroups come and go during the walk, and one
 * that has vanished is not an error.
 */
#include "exporter/cgroup/walk.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>

#include "exporter/base/util.h"

#define LEVELS_MAX 31 /* the probes look this far below the root */

enum enclosure {
    IN_THE_OPEN,
    IN_A_UNIT,
    IN_A_MATCH,
};

struct walk {
    const struct options *options;
    cgroup_chooser *choose;
    cgroup_visitor *visit;
    void *context;
    char path[LEVELS_MAX * (NAME_MAX + 1) + 1];
    int error;
};

/* Of several globs that match, the longest applies. */
static void match_globs(const struct string_list *globs, bool merges, struct cgroup_directory *directory)
{
    for (size_t i = 0; i < globs->n; i++) {
        if ((!directory->glob || strlen(globs->items[i]) > strlen(directory->glob)) &&
            cgroup_path_matches(directory->path, globs->items[i])) {
            directory->glob = globs->items[i];
            directory->is_merged = merges;
        }
    }
}

static bool is_visited(const struct walk *walk, const struct cgroup_directory *directory, enum enclosure enclosure,
                       unsigned level)
{
    if (directory->glob || enclosure == IN_A_MATCH)
        return directory->glob;
    if (directory->layout.kind == CGROUP_PLAIN)
        return enclosure == IN_THE_OPEN && level <= walk->options->cgroup_depth;
    if (directory->layout.kind == CGROUP_UNIT)
        return enclosure == IN_THE_OPEN;
    return directory->layout.kind != CGROUP_POD_HELPER;
}

static enum enclosure enclosure_below(const struct walk *walk, const struct cgroup_directory *directory,
                                      enum enclosure around)
{
    enum cgroup_kind kind = directory->layout.kind;

    /* With --cgroup.level=pod, nothing inside a pod's container has a name of its own. */
    if (directory->glob || around == IN_A_MATCH ||
        (kind == CGROUP_CONTAINER && walk->options->cgroup_level == LEVEL_POD))
        return IN_A_MATCH;
    if (kind == CGROUP_GUEST)
        return IN_THE_OPEN;
    return kind == CGROUP_PLAIN ? around : IN_A_UNIT;
}

/* A directory has two hard links plus one per subdirectory. Testing that saves listing a leaf's fifty control files. */
static bool is_childless(int parent_fd, const char *name)
{
    struct stat status;

    return fstatat(parent_fd, name, &status, AT_SYMLINK_NOFOLLOW) < 0 || status.st_nlink == 2;
}

/* `directory` has the parent_id and the fallback_id that its children are to get. */
static void walk_below(struct walk *walk, int parent_fd, const char *name, const struct cgroup_directory *directory,
                       enum enclosure enclosure, unsigned level)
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
        if (entry->d_type != DT_DIR || streq(entry->d_name, ".") || streq(entry->d_name, "..") ||
            (walk->choose && !walk->choose(walk->context, entry->d_ino)))
            continue;

        struct cgroup_directory child = {walk->path, entry->d_ino, directory->parent_id, directory->fallback_id,
                                         .above = directory};
        snprintf(walk->path + len, sizeof(walk->path) - len, "/%s", entry->d_name);
        cgroup_layout_of(walk->path, &directory->layout, &child.layout);
        match_globs(&walk->options->cgroup_name_globs, false, &child);
        match_globs(&walk->options->cgroup_merge_globs, true, &child);
        child.has_children = !is_childless(fd, entry->d_name);
        if (is_visited(walk, &child, enclosure, level)) {
            walk->visit(walk->context, &child);
            child.parent_id = child.id;
            if (child.layout.kind == CGROUP_GUEST || child.layout.kind == CGROUP_POD)
                child.fallback_id = child.id;
        }
        if (level < LEVELS_MAX && child.has_children)
            walk_below(walk, fd, entry->d_name, &child, enclosure_below(walk, &child, enclosure), level + 1);
    }
    closedir(entries);
}

int cgroup_walk(const char *hierarchy, const struct options *options, cgroup_chooser *choose, cgroup_visitor *visit,
                void *context)
{
    struct walk walk = {.options = options, .choose = choose, .visit = visit, .context = context, .path = "/"};
    struct cgroup_directory root = {.path = walk.path};
    struct stat status;

    if (stat(hierarchy, &status) < 0)
        return -errno;
    root.id = status.st_ino;
    cgroup_layout_of(root.path, NULL, &root.layout);
    visit(context, &root);
    root.parent_id = root.id;
    walk_below(&walk, AT_FDCWD, hierarchy, &root, IN_THE_OPEN, 1);
    return walk.error;
}
