/* SPDX-License-Identifier: MIT */
/* Notices when a probe no longer measures what it was meant to, as after an upgrade of its file. */
#pragma once

#include "exporter/base/source.h"
#include "exporter/collectors/function/targets.h"

#define LAPSE_GROUPS_MAX 8

/* Targets are grouped by file system, so that one that hangs holds up only its own. Past the limit they share a group.
 */
struct lapses {
    const struct options *options;
    const struct target_table *table;
    struct lapse_group {
        struct source source;
        struct lapses *lapses;
        dev_t device;
    } groups[LAPSE_GROUPS_MAX];
    size_t n_groups;
    struct lapse_group *group_of[TARGETS_MAX];
    const char *reasons[TARGETS_MAX]; /* part of the job of the target's group; NULL while its probe works */
    bool is_orphaned[TARGETS_MAX];    /* the process in its path has ended, and the log has said so */
};

/* Call it once the targets are attached. */
void lapses_open(struct lapses *lapses, const struct options *options, const struct target_table *table);
void lapses_close(struct lapses *lapses);

/* Brings each target's status up to date, and logs a probe that has lapsed. It calls source_finish. */
void lapses_follow(struct lapses *lapses);
