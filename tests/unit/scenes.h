/* SPDX-License-Identifier: MIT */
/* Short ways to write ten seconds on a node with two CPUs, and to get its summary. */
#pragma once

#include "exporter/base/clock.h"
#include "exporter/summary/summary.h"
#include "tests/unit/unit.h"

#define MS UINT64_C(1000)
#define S UINT64_C(1000000)
#define SCENE_MAX 8

/* Buckets of waits of about that length. */
#define US_50 6
#define MS_3 12
#define MS_300 19

#define CGROUP(at, ...)                     \
    {                                       \
        SUBJECT_CGROUP, at, at, __VA_ARGS__ \
    }
#define THREAD(name) .threads = {{name, S}}

/* A service that works for 0.3 ms in every 10, and waits 3 ms for one culprit each time. */
#define TICKER_BEHIND(culprit)                                                                    \
    .figures = {300 * MS, .neighbor_us = 3 * S, .slow_wakeups_us = 3 * S}, .buckets[MS_3] = 1000, \
    .culprits = {{culprit, 3 * S}}

/* Eight threads that share one CPU. */
#define HOG(name)                                                                                                 \
    .figures = {9 * S, .self_us = 70 * S, .sampled_us = S, .stall_us[STALL_CONFINED] = S}, .buckets[MS_3] = 3000, \
    THREAD(name)

#define WEIGHT(at, value)                                            \
    {                                                                \
        at, .exists = true, .weight = (value), .period_us = 100 * MS \
    }
#define QUOTA(at, ms)                                                                                        \
    {                                                                                                        \
        at, .exists = true, .weight = 100, .quota_us = (ms)*MS, .period_us = 100 * MS, .has_throttled = true \
    }

struct scene {
    struct activity activities[SCENE_MAX];
    struct cgroup_settings cgroups[SCENE_MAX];
    bool is_v1, has_bpf_scheduler;
    const char *name_glob;
};

struct stage {
    struct window window;
    struct settings settings;
    struct options options;
    struct situation situation;
    struct summary summary;
};

/* The caller frees the summary and the stage. */
static inline struct stage *stage_scene(const struct scene *scene)
{
    struct stage *stage = calloc(1, sizeof(*stage));
    const struct controller tree = {"/sys/fs/cgroup"};

    stage->window = (struct window){NS_PER_SECOND, 11 * NS_PER_SECOND, 0, (struct activity *)scene->activities};
    stage->settings =
        (struct settings){tree, tree, tree, 2, "0-1", 950 * MS, S, 0, (struct cgroup_settings *)scene->cgroups};
    if (scene->name_glob)
        stage->options.cgroup_name_globs = (struct string_list){1, {scene->name_glob}};
    if (scene->is_v1)
        stage->settings.cpu = (struct controller){"/sys/fs/cgroup/cpu", true};
    if (scene->has_bpf_scheduler)
        snprintf(stage->settings.bpf_scheduler, sizeof(stage->settings.bpf_scheduler), "lavd");
    while (stage->window.n < SCENE_MAX && scene->activities[stage->window.n].name)
        stage->window.n++;
    while (stage->settings.n < SCENE_MAX && scene->cgroups[stage->settings.n].path)
        stage->settings.n++;
    stage->situation = (struct situation){&stage->window, &stage->settings, &stage->options, .has_cgroups = true};
    return stage;
}

static inline void stage_free(struct stage *stage)
{
    summary_free(&stage->summary);
    free(stage);
}
