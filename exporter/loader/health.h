/* SPDX-License-Identifier: MIT */
/* What a collector reports about itself, for the sched_exporter_* metrics and for --check. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define HEALTH_PROBES_MAX 160
#define HEALTH_TABLES_MAX 8
#define HEALTH_LOSSES_MAX 24
#define HEALTH_FEATURES_MAX 8

/* Strings are not copied, so they must outlive it. */
struct health {
    struct probe_status {
        const char *name, *method;
        const char *problem; /* why it could not attach, where that is known */
        bool attached;
    } probes[HEALTH_PROBES_MAX];
    struct table_status {
        const char *name;
        uint64_t entries, capacity;
    } tables[HEALTH_TABLES_MAX];
    struct loss {
        const char *reason;
        uint64_t count;
    } losses[HEALTH_LOSSES_MAX];
    struct feature { /* something that only some kernels let a collector see */
        const char *name;
        const char *why_absent;
        bool is_present;
    } features[HEALTH_FEATURES_MAX];
    size_t n_probes, n_tables, n_losses, n_features;
};

/* Each returns an entry that the caller keeps up to date. health_loss returns the same entry for the same reason. */
struct probe_status *health_add_probe(struct health *health, const char *name, const char *method);
struct table_status *health_add_table(struct health *health, const char *name, uint64_t capacity);
struct feature *health_add_feature(struct health *health, const char *name, bool is_present, const char *why_absent);
struct loss *health_loss(struct health *health, const char *reason);
