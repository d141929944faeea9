/* SPDX-License-Identifier: MIT */
#include "exporter/loader/health.h"

#include <assert.h>

#include "exporter/base/util.h"

struct probe_status *health_add_probe(struct health *health, const char *name, const char *method)
{
    assert(health->n_probes < HEALTH_PROBES_MAX);
    health->probes[health->n_probes] = (struct probe_status){.name = name, .method = method};
    return &health->probes[health->n_probes++];
}

struct table_status *health_add_table(struct health *health, const char *name, uint64_t capacity)
{
    assert(health->n_tables < HEALTH_TABLES_MAX);
    health->tables[health->n_tables] = (struct table_status){.name = name, .capacity = capacity};
    return &health->tables[health->n_tables++];
}

struct feature *health_add_feature(struct health *health, const char *name, bool is_present, const char *why_absent)
{
    assert(health->n_features < HEALTH_FEATURES_MAX);
    health->features[health->n_features] = (struct feature){name, why_absent, is_present};
    return &health->features[health->n_features++];
}

struct loss *health_loss(struct health *health, const char *reason)
{
    for (size_t i = 0; i < health->n_losses; i++)
        if (streq(health->losses[i].reason, reason))
            return &health->losses[i];

    assert(health->n_losses < HEALTH_LOSSES_MAX);
    health->losses[health->n_losses] = (struct loss){.reason = reason};
    return &health->losses[health->n_losses++];
}
