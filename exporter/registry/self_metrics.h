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

struct exporter_status {
    uint64_t tick_age_ns, forgotten_scrapers;
    bool is_paused;
};

void self_metrics_add_outcome(struct snapshot *snapshot, const struct outcome *outcome);
/* Only these two need the registry's lock. The losses are a part of the health. */
void self_metrics_add_losses(struct snapshot *snapshot, const struct collector *collector);
void self_metrics_add_health(struct snapshot *snapshot, const struct collector *collector);
void self_metrics_add_exporter(struct snapshot *snapshot, const struct exporter_status *status);
