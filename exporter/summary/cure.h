/* SPDX-License-Identifier: MIT */
/*
 * Writes a cure's advice, and its commands for whatever manages the cgroup. A cgroup is given as the first `len` bytes
 * of a path.
 *
 * Names come from anyone who can make a cgroup or a thread. So in commands, and in the advice that follows them as a
 * comment, every name is quoted for the shell, and advice has no character that a shell would act on.
 */
#pragma once

#include "exporter/summary/finding.h"
#include "exporter/summary/titles.h"

/* One word for a shell. */
void cure_put_word(struct buf *out, const char *text, size_t len);

/* Appends to the advice, with a quoted title in place of each "@". */
void cure_advise(struct cure *cure, const char *text, const struct activity *cgroup);
void cure_advise_path(struct cure *cure, const char *text, const char *path, size_t len);

/* Adds a cgroup to those that the cure is about. */
void cure_list_cgroup(struct cure *cure, const char *path, size_t len);

/* Each adds the commands for one change. A quota of 0 CPUs removes it. */
void cure_set_weight(struct cure *cure, const struct settings *settings, const char *path, size_t len, uint64_t weight);
void cure_set_quota(struct cure *cure, const struct settings *settings, const char *path, size_t len, double cpus);
void cure_set_cpus(struct cure *cure, const struct settings *settings, const char *path, size_t len, const char *cpus);
void cure_set_memory_high(struct cure *cure, const struct settings *settings, const char *path, size_t len,
                          uint64_t bytes);

enum resized {
    RESIZED_REQUEST = 1,
    RESIZED_LIMIT = 2,
};

/* Sets a container's CPU request, its limit or both. Does nothing if its names are unknown. */
void cure_resize_pod(struct cure *cure, const struct activity *container, unsigned resized, double cpus);

/* Runs `program`, which takes a thread's id last, for all of a cgroup's threads or else for those of `pid`. */
void cure_for_threads(struct cure *cure, const struct settings *settings, const struct activity *cgroup, uint64_t pid,
                      const char *program, const char *arguments);
