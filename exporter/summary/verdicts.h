/* SPDX-License-Identifier: MIT */
/* Decides which losses are incidents, and how bad each is. */
#pragma once

#include "exporter/summary/finding.h"

/* A wait that has gone on for this long is starvation. */
#define STARVED_US US_PER_SECOND

/* Appends struct verdict, the worst first. */
void verdicts_find(const struct situation *situation, struct buf *verdicts);

/* The share of the node's wakeups that waited longer than 7.8 ms, or 0 if there were too few to tell. */
double verdicts_slow_wakeup_share(const struct window *window);
