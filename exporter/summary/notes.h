/* SPDX-License-Identifier: MIT */
/* The sentences beside the findings: what limits a summary, and why an alert about the whole node may have fired. */
#pragma once

#include "exporter/summary/finding.h"

/* Call once the findings are made. */
void notes_add(struct summary *summary);

/* The share of a window in which measuring was paused. */
double notes_paused_share(const struct window *window);
