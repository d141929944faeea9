/* SPDX-License-Identifier: MIT */
#pragma once

#include "metrics/snapshot.h"

/* The standard process_* metrics. They come from this process's own /proc, whatever --path.procfs says. */
void process_metrics_add(struct snapshot *snapshot);
