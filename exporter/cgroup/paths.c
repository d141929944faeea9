/* SPDX-License-Identifier: MIT */
#include "exporter/cgroup/paths.h"

#include <fts.h>
#include <search.h>

#include "exporter/base/util.h"

struct wanted {
    uint64_t id;
    char *path;
};

static int compare_ids(const void *a, const void *b)
{
    uint64_t one = ((const struct wanted *)a)->id, other = ((const struct wanted *)b)->id;

    return (one > other) - (one < other);
}

static struct wanted *find(const struct cgroup_paths *paths, uint64_t id)
{
    struct wanted **found = tfind(&(struct wanted){id}, &paths->by_id, compare_ids);

    return found ? *found : NULL;
}

void cgroup_paths_want(struct cgroup_paths *paths, uint64_t id)
{
    struct wanted *entry = id == 0 || find(paths, id) ? NULL : calloc(1, sizeof(*entry));

    if (!entry)
        return;
    entry->id = id;
    if (!tsearch(entry, &paths->by_id, compare_ids))
        free(entry);
}

void cgroup_paths_read(struct cgroup_paths *paths, const struct hierarchy *hierarchy)
{
    char *roots[] = {(char *)hierarchy->path, NULL};
    FTS *tree =
        hierarchy->path[0] ? fts_open(roots, FTS_PHYSICAL | FTS_COMFOLLOW | FTS_NOCHDIR | FTS_NOSTAT, NULL) : NULL;

    for (const FTSENT *one; tree && (one = fts_read(tree));) {
        struct wanted *entry = one->fts_info == FTS_D ? find(paths, one->fts_ino) : NULL;

        if (entry && !entry->path)
            entry->path = strdup(one->fts_level > 0 ? one->fts_path + strlen(hierarchy->path) : "/");
    }
    if (tree)
        fts_close(tree);
}

const char *cgroup_paths_get(const struct cgroup_paths *paths, uint64_t id)
{
    const struct wanted *entry = find(paths, id);

    return entry && entry->path ? entry->path : "";
}

static void free_entry(void *entry)
{
    free(((struct wanted *)entry)->path);
    free(entry);
}

void cgroup_paths_free(struct cgroup_paths *paths)
{
    tdestroy(paths->by_id, free_entry);
}
