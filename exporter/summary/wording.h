/* SPDX-License-Identifier: MIT */
/* The phrases that findings share. */
#pragma once

#include "exporter/base/duration.h"
#include "exporter/summary/terms.h"

/* Begins the headline with the victim and `what`, and the text with "VICTIM lost N% of its runnable time". */
void wording_begin(struct finding *finding, const char *what);

/* The name of its busiest thread, or else of its main process. NULL if neither is known. */
const char *wording_command(const struct activity *cgroup);

/* "build.service (cc1plus)". `command` may be NULL. */
void wording_put_culprit(struct buf *out, const struct activity *cgroup, const char *command);

/* What goes before item `index` of `n` in "a, b and c". */
const char *wording_separator(size_t index, size_t n);

/* Does nothing for one that is listed already, or if the list is full. */
void finding_add_culprit(struct finding *finding, const char *name);
bool finding_has_culprit(const struct finding *finding, const char *name);

/* The activity of a subject that has the most time, or NULL. */
const struct activity *window_longest(const struct window *window, enum subject subject);

/* The time on a CPU of a cgroup and all below it. */
uint64_t window_oncpu_within(const struct window *window, const char *path, size_t len);

/* Whether a cgroup's activity is at or below the cgroup whose path is the first `len` bytes of `top`. */
bool activity_is_within(const struct activity *cgroup, const char *top, size_t len);

static inline struct duration_text duration_us(uint64_t us)
{
    return duration_seconds((double)us / US_PER_SECOND);
}
