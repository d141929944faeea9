/* SPDX-License-Identifier: MIT */
#pragma once

#include <stdio.h>

#include "exporter/base/ranking.h"
#include "exporter/loader/health.h"
#include "metrics/snapshot.h"

/* Blocked time by the kernel function that blocked, from the sched probes' map "sites". */
struct sites {
    int map_fd;
    FILE *kallsyms; /* NULL where it gives no names */
    struct table_status *table;
    struct buf known; /* struct known_site, in order of their frames */
    struct buf names; /* struct site_name; the ranking's keys are positions in it */
    struct ranking ranking;
};

/* Takes over `kallsyms`. */
int sites_start(struct sites *sites, int map_fd, FILE *kallsyms, struct health *health);
void sites_tick(struct sites *sites, uint64_t now_ns);
void sites_collect(const struct sites *sites, struct snapshot *snapshot);
void sites_free(struct sites *sites);
