/* SPDX-License-Identifier: MIT */
/*
 * A depth-first walk of the cgroup tree. Whether a directory is visited depends on what it is (layout.h) and on what
 * encloses it. Out in the open, and inside a guest, every unit is visited, and plain directories down to
 * --cgroup.depth. Inside a unit or a container, only other tenants' cgroups are: containers, jobs, machines and pods.
 * Below a match of --cgroup.name or --cgroup.merge, only further matches are.
 *
 * A cgroup's id is its directory's inode number, so stat supplies it. Cgroups come and go during the walk, and one that
 * has vanished is not an error.
 */
#include "exporter/cgroup/walk.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>

#include "exporter/base/file.h"
#include "exporter/base/util.h"

#define LEVELS_MAX 31 /* the probes look this far below the root */

enum enclosure {
    IN_THE_OPEN,
    IN_A_UNIT,
    IN_A_MATCH,
};

struct walk {
    const struct options *options;
    cgroup_visitor *visit;
    void *context;
    char path[LEVELS_MAX * (NAME_MAX + 1) + 1];
    int error;
};

/* A directory whose children are being visited. */
struct parent {
    int fd;
    const struct cgroup_directory *directory; /* with the parent_id and the fallback_id that its children are to get */
    enum enclosure enclosure;
    unsigned level;  /* of its children */
    size_t path_len; /* 0 for the root */
};

/* The paths that lead through a directory, in the order of compare_paths. */
struct route {
    const char **paths;
    size_t n;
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

static void note_failure(struct walk *walk)
{
    if (errno != ENOENT && errno != ENODEV) /* those two mean that the cgroup has just been removed */
        walk->error = -errno;
}

static void walk_below(struct walk *walk, int at_fd, const char *name, struct parent parent, const struct route *route);

/* Without a route, the walk goes on to every directory below. */
static void come_to(struct walk *walk, const struct parent *parent, const char *name, const struct route *route)
{
    const struct cgroup_directory *above = parent->directory;
    struct stat status;

    if (fstatat(parent->fd, name, &status, AT_SYMLINK_NOFOLLOW) < 0) {
        note_failure(walk);
        return;
    }

    struct cgroup_directory child = {walk->path, status.st_ino, above->parent_id, above->fallback_id};
    snprintf(walk->path + parent->path_len, sizeof(walk->path) - parent->path_len, "/%s", name);
    cgroup_layout_of(walk->path, &above->layout, &child.layout);
    match_globs(&walk->options->cgroup_name_globs, false, &child);
    match_globs(&walk->options->cgroup_merge_globs, true, &child);
    child.has_children = file_has_subdirectories(&status);
    if (is_visited(walk, &child, parent->enclosure, parent->level)) {
        walk->visit(walk->context, &child);
        child.parent_id = child.id;
        if (child.layout.kind == CGROUP_GUEST || child.layout.kind == CGROUP_POD)
            child.fallback_id = child.id;
    }
    if (parent->level < LEVELS_MAX && child.has_children)
        walk_below(walk, parent->fd, name,
                   (struct parent){-1, &child, enclosure_below(walk, &child, parent->enclosure), parent->level + 1,
                                   strlen(walk->path)},
                   route);
}

static void follow_route(struct walk *walk, const struct parent *parent, const struct route *route)
{
    for (size_t first = 0, next = 1; first < route->n; first = next++) {
        const char *path = route->paths[first], *rest = path + parent->path_len;
        size_t len = *rest ? strcspn(rest + 1, "/") : 0;

        if (len == 0) /* it ends at the parent */
            continue;
        while (next < route->n && cgroup_is_within(route->paths[next], path, parent->path_len + 1 + len))
            next++;

        AUTO_FREE char *name = strndup(rest + 1, len); /* a cgroup's name may be longer than NAME_MAX */
        if (name)
            come_to(walk, parent, name, &(struct route){route->paths + first, next - first});
        else
            note_failure(walk);
    }
}

static void walk_below(struct walk *walk, int at_fd, const char *name, struct parent parent, const struct route *route)
{
    parent.fd = openat(at_fd, name, O_RDONLY | O_DIRECTORY | O_CLOEXEC);

    DIR *entries = parent.fd >= 0 && !route ? fdopendir(parent.fd) : NULL;
    if (entries) {
        for (const struct dirent *entry; (entry = readdir(entries));)
            if (entry->d_type == DT_DIR && !streq(entry->d_name, ".") && !streq(entry->d_name, ".."))
                come_to(walk, &parent, entry->d_name, NULL);
        closedir(entries);
        return;
    }
    if (parent.fd >= 0 && route)
        follow_route(walk, &parent, route);
    else
        note_failure(walk);
    close_pointer(&parent.fd);
}

static int walk_from_root(const char *hierarchy, const struct options *options, const struct route *route,
                          cgroup_visitor *visit, void *context)
{
    struct walk walk = {.options = options, .visit = visit, .context = context, .path = "/"};
    struct cgroup_directory root = {.path = walk.path};
    struct stat status;

    if (stat(hierarchy, &status) < 0)
        return -errno;
    root.id = status.st_ino;
    cgroup_layout_of(root.path, NULL, &root.layout);
    visit(context, &root);
    root.parent_id = root.id;
    walk_below(&walk, AT_FDCWD, hierarchy, (struct parent){-1, &root, IN_THE_OPEN, 1}, route);
    return walk.error;
}

int cgroup_walk(const char *hierarchy, const struct options *options, cgroup_visitor *visit, void *context)
{
    return walk_from_root(hierarchy, options, NULL, visit, context);
}

static int rank_of(char c)
{
    return c == '\0' ? 0 : c == '/' ? 1 : (unsigned char)c + 1;
}

/* A slash comes before every other character, so the paths below a directory follow its own with no gap. */
static int compare_paths(const void *a, const void *b)
{
    const char *one = *(const char *const *)a, *other = *(const char *const *)b;

    for (; *one && *one == *other; other++)
        one++;
    return rank_of(*one) - rank_of(*other);
}

int cgroup_walk_to(const char *hierarchy, const struct options *options, const struct buf *paths, cgroup_visitor *visit,
                   void *context)
{
    AUTO_BUF list = {0};

    FOR_EACH_LINE (path, paths)
        buf_put(&list, &path, sizeof(path));

    struct route route = {(const char **)list.data, list.len / sizeof(*route.paths)};
    if (route.n > 0)
        qsort(route.paths, route.n, sizeof(*route.paths), compare_paths);
    return walk_from_root(hierarchy, options, &route, visit, context) ?: list.error;
}
