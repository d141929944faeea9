/* SPDX-License-Identifier: MIT */
/*
 * Shows the summary's findings in /metrics, so that alerts can use what only the summary knows, such as whose quota ran
 * out. A scrape never waits for a summary. It gets the last one, and asks the main thread for the next.
 */
#pragma once

#include "exporter/commands/diagnosis.h"

struct findings_gauge {
    struct diagnoser diagnoser;
    struct question question; /* the one that waits for the cgroups' settings, if its length is not 0 */
    pthread_mutex_t lock;     /* for the fields below */
    bool is_wanted;
    uint64_t interval_ns, interval_at_ns; /* the longest recent time between a scraper's visits, and when it ended */
    uint64_t to_ns;                       /* the end of the findings' window */
    struct buf lines;                     /* each finding's cgroup, cause, level and first culprit */
};

void findings_gauge_open(struct findings_gauge *gauge, struct registry *registry);
void findings_gauge_close(struct findings_gauge *gauge);

/* Call on the main thread after each beat. It waits for no file. */
void findings_gauge_update(struct findings_gauge *gauge);

/* Adds the findings about those cgroups that have series in the snapshot. */
void findings_gauge_collect(struct findings_gauge *gauge, struct snapshot *snapshot);
