/* SPDX-License-Identifier: MIT */
/* Blocked time by site, which is the kernel function that blocked. Only the heaviest sites get a series. */
#pragma once

#include <stdio.h>

#include "exporter/base/ranking.h"
#include "exporter/base/source.h"
#include "exporter/loader/health.h"
#include "exporter/symbols/resolver.h"
#include "metrics/snapshot.h"

/* `map_fd` is the map "sites", which the sched collector's programs fill. */
struct sites {
    int map_fd;
    struct source source;
    struct resolver resolver; /* the source's job */
    FILE *kallsyms;           /* the same; NULL if the kernel hides its addresses */
    struct table_status *table;
    struct buf known; /* struct known_site, in order of their frames */
    struct buf names; /* struct site_name; the ranking's keys are positions in it */
    struct ranking ranking;
};

/* Takes over `kallsyms`. */
int sites_start(struct sites *sites, int map_fd, FILE *kallsyms, struct health *health);
void sites_tick(struct sites *sites);
void sites_collect(const struct sites *sites, struct snapshot *snapshot);
void sites_free(struct sites *sites);
