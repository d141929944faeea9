/* SPDX-License-Identifier: MIT */
#include "exporter/registry/self_metrics.h"

#include "config.h"
#include "exporter/loader/object_stats.h"
#include "exporter/registry/process_metrics.h"
#include "revision.h"

static const struct metric build_info = {METRIC_GAUGE, "sched_exporter_build_info",
                                         "Always 1. The labels say which build this is."};
static const struct metric success = {METRIC_GAUGE, "sched_exporter_collector_success",
                                      "Whether a collector runs and answered this scrape."};
static const struct metric duration = {METRIC_GAUGE, "sched_exporter_collector_duration_seconds",
                                       "Time that a collector took in this scrape."};
static const struct metric attached = {METRIC_GAUGE, "sched_exporter_probe_attached",
                                       "Whether a probe is attached, and by which method."};
static const struct metric dropped = {METRIC_COUNTER, "sched_exporter_dropped_total",
                                      "Samples that were lost, by the reason."};
static const struct metric entries = {METRIC_GAUGE, "sched_exporter_map_entries", "Entries in use in a table."};
static const struct metric capacity = {METRIC_GAUGE, "sched_exporter_map_capacity", "Entries that a table can hold."};
static const struct metric has_feature = {METRIC_GAUGE, "sched_exporter_feature",
                                          "Whether this kernel lets the exporter see something, such as steal time."};
static const struct metric is_paused = {METRIC_GAUGE, "sched_exporter_paused", "Whether measuring is paused."};
static const struct metric forgotten = {METRIC_COUNTER, "sched_exporter_scrapers_forgotten_total",
                                        "Scrapers that were forgotten because too many others came."};

static void add_health(struct snapshot *snapshot, const struct health *health, const struct labels *collector)
{
    for (const struct probe_status *probe = health->probes; probe < health->probes + health->n_probes; probe++) {
        const struct labels *name = snapshot_label(snapshot, NULL, "probe", probe->name);

        snapshot_add(snapshot, &attached, snapshot_label(snapshot, name, "method", probe->method), probe->attached);
    }
    for (const struct feature *feature = health->features; feature < health->features + health->n_features; feature++)
        snapshot_add(snapshot, &has_feature, snapshot_label(snapshot, NULL, "name", feature->name),
                     feature->is_present);
    for (const struct loss *loss = health->losses; loss < health->losses + health->n_losses; loss++)
        snapshot_add(snapshot, &dropped, snapshot_label(snapshot, collector, "reason", loss->reason), loss->count);
    for (const struct table_status *table = health->tables; table < health->tables + health->n_tables; table++) {
        const struct labels *name = snapshot_label(snapshot, NULL, "map", table->name);

        snapshot_add(snapshot, &entries, name, table->entries);
        snapshot_add(snapshot, &capacity, name, table->capacity);
    }
}

void self_metrics_add_collector(struct snapshot *snapshot, const struct outcome *outcome)
{
    const struct collector *collector = outcome->collector;
    const struct labels *name = snapshot_label(snapshot, NULL, "collector", collector->type->name);

    snapshot_add(snapshot, &success, name, outcome->success);
    snapshot_add(snapshot, &duration, name, outcome->duration_ns);
    if (collector->running)
        add_health(snapshot, &collector->health, name);
    if (collector->options->bpf_stats)
        object_collect_stats(&collector->object, snapshot);
}

void self_metrics_add_exporter(struct snapshot *snapshot, bool paused, uint64_t forgotten_scrapers)
{
    const struct labels *build = snapshot_label(snapshot, NULL, "version", VERSION);

    build = snapshot_label(snapshot, build, "revision", REVISION);
    snapshot_add(snapshot, &build_info, snapshot_label(snapshot, build, "libbpf", object_libbpf_version()), 1);
    snapshot_add(snapshot, &is_paused, NULL, paused);
    snapshot_add(snapshot, &forgotten, NULL, forgotten_scrapers);
    process_metrics_add(snapshot);
}
