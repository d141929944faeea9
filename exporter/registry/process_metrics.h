/* SPDX-License-Identifier: MIT */
/* The standard process_* metrics that Prometheus' client libraries export. */
#pragma once

#include "metrics/snapshot.h"

/* They come from this process's own /proc, whatever --path.procfs says. */
void process_metrics_add(struct snapshot *snapshot);
