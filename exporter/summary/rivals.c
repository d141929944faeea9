/* SPDX-License-Identifier: MIT */
#include "exporter/summary/rivals.h"

#include "exporter/base/util.h"
#include "exporter/cgroup/layout.h"

#define NAMED_DIVISOR 10

static bool is_child(const struct activity *cgroup, const char *parent)
{
    return cgroup->path && cgroup_is_within(cgroup->path, parent, strlen(parent)) &&
           cgroup_parent_len(cgroup->path, strlen(cgroup->path)) == strlen(parent);
}

bool rivals_is_slice_of_units(const char *path)
{
    return has_suffix(path, ".slice") && !skip_prefix(strrchr(path, '/') ?: "", "/user-");
}

static bool matches_any(const char *path, const struct string_list *globs)
{
    for (size_t i = 0; i < globs->n; i++)
        if (cgroup_path_matches(path, globs->items[i]) || streq(path, globs->items[i]))
            return true;
    return false;
}

/*
 * A slice has no processes of its own. What counts under it ran in cgroups that were too brief to get a name. A user's
 * slice, one that a flag names, a container or a cgroup at --cgroup.depth also stands for children that last, so it
 * must show new processes.
 */
bool rivals_are_unnamed_jobs(const struct situation *situation, const struct activity *cgroup)
{
    if (!cgroup->path)
        return false;

    const struct cgroup_settings *own = settings_of(situation->settings, cgroup->path, strlen(cgroup->path));
    bool is_slice = has_suffix(cgroup->path, ".slice");

    if (rivals_is_slice_of_units(cgroup->path) && !matches_any(cgroup->path, &situation->options->cgroup_name_globs) &&
        !matches_any(cgroup->path, &situation->options->cgroup_merge_globs))
        return true;
    return (is_slice || (own->exists && !own->has_processes)) && cgroup->figures.ticks_with_new_work >= 2;
}

static bool is_job(const struct situation *situation, const struct activity *cgroup, const char *parent)
{
    if (cgroup->path && streq(cgroup->path, parent))
        return rivals_are_unnamed_jobs(situation, cgroup);
    return cgroup->flags & ACTIVITY_HAS_ENDED && is_child(cgroup, parent);
}

bool rival_includes(const struct situation *situation, const struct rival *rival, const char *culprit)
{
    if (!rival->is_jobs)
        return streq(rival->cgroup.name, culprit);
    return is_job(situation, window_get(situation->window, SUBJECT_CGROUP, culprit), rival->cgroup.path);
}

/*
 * The tally has the time of all young cgroups in one parent. Those that are still there may be services that have just
 * started, so they stay culprits of their own. So does a single job that has a name.
 */
static bool find_jobs(const struct situation *situation, const struct activity *victim, const struct tally *young,
                      struct rival *ret)
{
    uint64_t unnamed_us = 0, lasting_us = 0;
    size_t n_ended = 0;

    *ret = (struct rival){{SUBJECT_CGROUP, young->name, young->name}, .is_jobs = true};
    FOR_EACH_TALLY (one, victim->culprits) {
        const struct activity *culprit = window_get(situation->window, SUBJECT_CGROUP, one->name);

        if (streq(one->name, young->name))
            *(is_job(situation, culprit, young->name) ? &unnamed_us : &lasting_us) += one->us;
    }
    FOR_EACH_ACTIVITY (one, situation->window, SUBJECT_CGROUP) {
        if (!is_job(situation, one, young->name))
            continue;
        n_ended += !streq(one->path, young->name);
        ret->cgroup.figures.oncpu_us += one->figures.oncpu_us;
        FOR_EACH_TALLY (thread, one->threads)
            tally_add(TALLIES(ret->cgroup.threads), thread->name, thread->us);
    }

    uint64_t unexplained_us = victim->figures.neighbor_us;
    FOR_EACH_TALLY (one, victim->culprits)
        if (!rival_includes(situation, ret, one->name))
            unexplained_us -= one->us < unexplained_us ? one->us : unexplained_us;
    ret->blamed_us = young->us - (lasting_us < young->us ? lasting_us : young->us);
    ret->blamed_us = ret->blamed_us < unexplained_us ? ret->blamed_us : unexplained_us;
    return n_ended >= 2 || 2 * unnamed_us > young->us;
}

static void insert(struct rival *rivals, size_t *n, const struct rival *rival, uint64_t neighbor_us)
{
    size_t at = *n;

    if (rival->blamed_us * NAMED_DIVISOR < neighbor_us)
        return;
    for (; at > 0 && rivals[at - 1].blamed_us < rival->blamed_us; at--)
        if (at < RIVALS_MAX)
            rivals[at] = rivals[at - 1];
    if (at < RIVALS_MAX)
        rivals[at] = *rival;
    *n += *n < RIVALS_MAX;
}

size_t rivals_find(const struct situation *situation, const struct activity *victim, struct rival ret[RIVALS_MAX])
{
    struct rival jobs[ARRAY_SIZE(victim->jobs)];
    size_t n = 0, n_jobs = 0;

    FOR_EACH_TALLY (young, victim->jobs)
        if (find_jobs(situation, victim, young, &jobs[n_jobs]))
            insert(ret, &n, &jobs[n_jobs++], victim->figures.neighbor_us);
    FOR_EACH_TALLY (one, victim->culprits) {
        struct rival rival = {*window_get(situation->window, SUBJECT_CGROUP, one->name), one->us};
        bool is_in_jobs = false;

        for (size_t i = 0; i < n_jobs; i++)
            is_in_jobs |= rival_includes(situation, &jobs[i], one->name);
        /* A culprit that the filters leave out has no figures of its own. */
        rival.cgroup.name = one->name;
        rival.cgroup.path = rival.cgroup.path ?: one->name[0] == '/' ? one->name : NULL;
        if (!is_in_jobs)
            insert(ret, &n, &rival, victim->figures.neighbor_us);
    }
    return n;
}
