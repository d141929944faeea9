/* SPDX-License-Identifier: MIT */
/* The sched_exporter_* metrics, in which the exporter reports on itself. */
#pragma once

#include "exporter/loader/collector.h"

/* How one collector fared in one scrape. */
struct outcome {
    const struct collector *collector;
    bool success;
    uint64_t duration_ns;
};

void self_metrics_add_collector(struct snapshot *snapshot, const struct outcome *outcome);
void self_metrics_add_exporter(struct snapshot *snapshot, bool paused, uint64_t forgotten_scrapers);
