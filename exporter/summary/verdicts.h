/* SPDX-License-Identifier: MIT */
/* Decides which losses are incidents, and how bad each is. */
#pragma once

#include "exporter/summary/finding.h"

/* A wait above 2^-7 s, or 7.8 ms, is slow. */
#define SLOW_LOG2 (-7)

/* The default of sched:realtime:seconds. */
#define FROZEN_US (US_PER_SECOND / 10)

/* A wait that has gone on for this long is starvation. */
#define STARVED_US US_PER_SECOND

/* Appends struct verdict, the worst first. */
void verdicts_find(const struct situation *situation, struct buf *verdicts);

/* The share of the node's wakeups that waited longer than 7.8 ms, or 0 if there were too few to tell. */
double verdicts_slow_wakeup_share(const struct window *window);

/* The same for 1 ms, or 0 if that meets the latency objective. */
double verdicts_objective_miss_share(const struct window *window);

/* Whether the shipped alerts take a cgroup for batch work. They know less than a verdict's `is_batch` does. */
bool verdicts_alerts_see_batch(const struct window *window, const struct activity *cgroup);
