/* SPDX-License-Identifier: MIT */
/* Questions about the activities in a window. */
#pragma once

#include "exporter/history/activity.h"

/* The activity of a subject that has the most time, or NULL. */
const struct activity *window_longest(const struct window *window, enum subject subject);

/* The time on a CPU of a cgroup and all below it. */
uint64_t window_oncpu_within(const struct window *window, const char *path, size_t len);

/* Whether a cgroup's activity is at or below the cgroup whose path is the first `len` bytes of `top`. */
bool activity_is_within(const struct activity *cgroup, const char *top, size_t len);
