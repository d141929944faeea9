/* SPDX-License-Identifier: MIT */
#include "exporter/loader/cgroup_survey.h"

#include "exporter/base/checksum.h"
#include "exporter/base/clock.h"
#include "exporter/base/util.h"

struct known_cgroup *known_cgroups_find(const struct known_cgroups *known, uint64_t id)
{
    return id != 0 && known->n > 0 ? bsearch(&id, known->items, known->n, sizeof(*known->items), compare_u64) : NULL;
}

void known_cgroups_sort(struct known_cgroups *known)
{
    size_t n_in_order = 1;

    /* Ids rise, so a new cgroup mostly belongs at the end. */
    while (n_in_order < known->n && known->items[n_in_order - 1].id < known->items[n_in_order].id)
        n_in_order++;
    if (n_in_order < known->n)
        qsort(known->items, known->n, sizeof(*known->items), compare_u64);
}

static struct found_cgroup *found_cgroup_new(const struct cgroup_directory *folder)
{
    size_t len = strlen(folder->path);
    struct found_cgroup *found = malloc(sizeof(*found) + len + 1);

    if (!found)
        return NULL;
    *found = (struct found_cgroup){*folder};
    found->folder.path = memcpy(found->path, folder->path, len + 1);
    if (*folder->layout.unit)
        found->folder.layout.unit = found->path + (folder->layout.unit - folder->path);
    return found;
}

static void free_found(struct found_cgroup **list)
{
    for (struct found_cgroup *one; (one = *list);) {
        *list = one->next;
        free(one->identity);
        free(one);
    }
}

static uint32_t succession_key(const char *pod_uid, const char *path)
{
    const char *text = *pod_uid ? pod_uid : path;

    return checksum_add(0, text, strlen(text));
}

void survey_expect_successor(struct survey *survey, const struct cgroup_identity *identity)
{
    uint32_t key = succession_key(identity->fields[FIELD_POD_UID], identity->fields[FIELD_PATH]);

    buf_put(&survey->successors, &key, sizeof(key));
}

static bool has_room_for(const struct survey *survey, const struct cgroup_directory *folder)
{
    if (survey->room == 0 || survey->room > survey->reserve)
        return survey->room > 0;

    uint32_t key = succession_key(folder->layout.pod_uid, folder->path);
    for (size_t i = 0; i < survey->successors.len / sizeof(key); i++)
        if (((const uint32_t *)survey->successors.data)[i] == key)
            return true;
    return false;
}

static void route_add(struct survey_route *route, uint64_t id, const char *path)
{
    buf_put(&route->ids, &id, sizeof(id));
    buf_put(&route->paths, path, strlen(path) + 1);
}

static void route_free(struct survey_route *route)
{
    buf_free(&route->ids);
    buf_free(&route->paths);
}

void survey_add_to_route(struct survey *survey, uint64_t id, const char *path)
{
    route_add(&survey->route, id, path);
}

void survey_plan_walk(struct survey *survey, bool is_partial)
{
    const struct buf *ids = &survey->route.ids;

    survey->is_partial = is_partial && ids->len > 0 && ids->error == 0 && survey->route.paths.error == 0;
    if (survey->is_partial)
        qsort(ids->data, ids->len / sizeof(uint64_t), sizeof(uint64_t), compare_u64);
}

bool survey_will_enter(const struct survey *survey, uint64_t id)
{
    const struct buf *ids = &survey->route.ids;

    return !survey->is_partial || bsearch(&id, ids->data, ids->len / sizeof(id), sizeof(id), compare_u64) != NULL;
}

/* A cgroup that is known keeps its place, however many new ones there are. */
static void visit(void *context, const struct cgroup_directory *folder)
{
    struct survey *survey = context;
    struct known_cgroup *known = known_cgroups_find(survey->known, folder->id);

    if (known)
        known->is_present = true;
    if (known && !known->wants_folder)
        return;

    struct found_cgroup *found = known || has_room_for(survey, folder) ? found_cgroup_new(folder) : NULL;
    if (!found) {
        survey->n_unlisted++;
        return;
    }
    survey->room -= !known;
    route_add(&survey->next_route, folder->id, folder->path);
    if (known ? known->wants_demand : survey->reads_newborns)
        found->demand_ns = hierarchy_demand_ns(survey->namer.hierarchy, folder->path);
    *survey->last = found;
    survey->last = &found->next;
}

static void walk_tree(void *job)
{
    struct survey *survey = job;
    const struct namer *namer = &survey->namer;

    survey->last = &survey->all_found;
    survey->n_unlisted = 0;
    survey->error = survey->is_partial
                        ? cgroup_walk_to(namer->hierarchy->path, namer->options, &survey->route.paths, visit, survey)
                        : cgroup_walk(namer->hierarchy->path, namer->options, visit, survey);
    route_free(&survey->route);
    survey->route = survey->next_route;
    survey->next_route = (struct survey_route){0};
    buf_free(&survey->successors);
}

static void identify_pods(void *job)
{
    const struct survey *survey = job;
    const struct namer namer = {survey->namer.options, survey->namer.hierarchy, &survey->links};

    for (struct found_cgroup *pod = survey->pods; pod; pod = pod->next)
        pod->naming = cgroup_identify(&namer, &pod->folder, pod->age_ns, &pod->identity);
}

void survey_open(struct survey *survey, const struct namer *namer, const struct known_cgroups *known)
{
    *survey = (struct survey){.namer = *namer, .known = known};
    source_open(&survey->tree_source, "cgroup_tree", walk_tree, survey);
    source_open(&survey->pod_source, "pod_processes", identify_pods, survey);
}

void survey_close(struct survey *survey)
{
    source_close(&survey->tree_source);
    source_close(&survey->pod_source);
    free_found(&survey->all_found);
    free_found(&survey->pods);
    buf_free(&survey->links.items);
    buf_free(&survey->successors);
    route_free(&survey->route);
}

/*
 * Each search begins at the last match. The results may be for an earlier walk in another order, and those that are
 * then missed are asked for again.
 */
static void take_pods(struct survey *survey)
{
    struct found_cgroup *from = survey->all_found;

    for (struct found_cgroup *pod = survey->pods; pod; pod = pod->next) {
        struct found_cgroup *same = from;

        while (same && same->folder.id != pod->folder.id)
            same = same->next;
        if (!same)
            continue;
        from = same;
        if (!same->is_identified) {
            same->is_identified = true;
            same->naming = pod->naming;
            same->identity = pod->identity;
            pod->identity = NULL;
        }
    }
    free_found(&survey->pods);
    buf_free(&survey->links.items);
}

void survey_identify(struct survey *survey, const struct kubelet_links *links)
{
    const struct namer namer = {survey->namer.options, survey->namer.hierarchy, links};
    bool asks = source_is_free(&survey->pod_source);
    struct found_cgroup **last = &survey->pods;

    for (struct found_cgroup *one = survey->all_found; one; one = one->next) {
        const struct known_cgroup *known = known_cgroups_find(survey->known, one->folder.id);

        if (known && known->is_settled)
            continue;
        if (!cgroup_identify_reads_files(&namer, &one->folder)) {
            one->is_identified = true;
            one->naming = cgroup_identify(&namer, &one->folder, 0, &one->identity);
        } else if (asks && (*last = found_cgroup_new(&one->folder))) {
            (*last)->age_ns = known ? clock_now_ns() - known->since_ns : 0;
            last = &(*last)->next;
        }
    }
    if (asks && survey->pods) {
        survey->links.has_directory = links->has_directory;
        buf_put(&survey->links.items, links->items.data, links->items.len);
        source_start(&survey->pod_source);
    }
    if (source_finish(&survey->pod_source))
        take_pods(survey);
}

void survey_free_found(struct survey *survey)
{
    free_found(&survey->all_found);
}
