/* SPDX-License-Identifier: MIT */
/* Gathers what a summary is made from: a window of the history, and the settings of the cgroups that matter in it. */
#pragma once

#include "exporter/registry/registry.h"
#include "exporter/summary/summary.h"

/* One diagnosis is made at a time, which bounds their memory. */
struct diagnoser {
    struct registry *registry;
    pthread_mutex_t turn;
    struct source source;
    struct settings settings; /* the source's job */
};

struct question {
    uint64_t length_ns;
    uint64_t to_ns;     /* 0 for the latest tick */
    const char *cgroup; /* a name or a path, or NULL for all */
};

typedef void summary_user(void *context, const struct summary *summary);

void diagnoser_open(struct diagnoser *diagnoser, struct registry *registry);
void diagnoser_close(struct diagnoser *diagnoser);

/*
 * Passes a summary to `use`. Returns -ENOENT if the history has nothing for that time, -ESRCH for an unknown cgroup,
 * and -EBUSY if the tick or another diagnosis is stuck.
 */
int diagnoser_answer(struct diagnoser *diagnoser, const struct question *question, summary_user *use, void *context,
                     struct error *error);

/*
 * The same without waiting, for a diagnoser that has only this caller. It returns -EINPROGRESS while the settings are
 * being read: call it again later, with the same question.
 */
int diagnoser_try(struct diagnoser *diagnoser, const struct question *question, summary_user *use, void *context,
                  struct error *error);
