/* SPDX-License-Identifier: MIT */
#include "exporter/registry/self_metrics.h"

#include "config.h"
#include "exporter/base/log_queue.h"
#include "exporter/base/log_relay.h"
#include "exporter/base/source.h"
#include "exporter/loader/object_stats.h"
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
static const struct metric entries = {METRIC_GAUGE, "sched_exporter_map_entries", "Entries in use in a table.",
                                      .is_from_tick = true};
static const struct metric capacity = {METRIC_GAUGE, "sched_exporter_map_capacity", "Entries that a table can hold."};
static const struct metric has_feature = {METRIC_GAUGE, "sched_exporter_feature",
                                          "Whether this kernel lets the exporter see something, such as steal time."};
static const struct metric is_paused = {METRIC_GAUGE, "sched_exporter_paused", "Whether measuring is paused."};
static const struct metric forgotten = {METRIC_COUNTER, "sched_exporter_scrapers_forgotten_total",
                                        "Scrapers that were forgotten because too many others came."};
static const struct metric tick_age = {METRIC_GAUGE, "sched_exporter_tick_age_seconds",
                                       "Time since the last tick finished."};
static const struct metric stuck = {METRIC_GAUGE, "sched_exporter_source_stuck",
                                    "Whether something that the exporter reads has stopped answering."};
static const struct metric lost_lines = {METRIC_COUNTER, "sched_exporter_log_lines_dropped_total",
                                         "Log lines that were lost because standard error was blocked or closed."};

static void add_health(struct snapshot *snapshot, const struct health *health)
{
    for (const struct probe_status *probe = health->probes; probe < health->probes + health->n_probes; probe++) {
        const struct labels *name = snapshot_label(snapshot, NULL, "probe", probe->name);

        snapshot_add(snapshot, &attached, snapshot_label(snapshot, name, "method", probe->method), probe->attached);
    }
    for (const struct feature *feature = health->features; feature < health->features + health->n_features; feature++)
        snapshot_add(snapshot, &has_feature, snapshot_label(snapshot, NULL, "name", feature->name),
                     feature->is_present);
    for (const struct table_status *table = health->tables; table < health->tables + health->n_tables; table++) {
        const struct labels *name = snapshot_label(snapshot, NULL, "map", table->name);

        snapshot_add(snapshot, &entries, name, table->entries);
        snapshot_add(snapshot, &capacity, name, table->capacity);
    }
}

void self_metrics_add_outcome(struct snapshot *snapshot, const struct outcome *outcome)
{
    const struct labels *name = snapshot_label(snapshot, NULL, "collector", outcome->collector->type->name);

    snapshot_add(snapshot, &success, name, outcome->success);
    snapshot_add(snapshot, &duration, name, outcome->duration_ns);
}

void self_metrics_add_losses(struct snapshot *snapshot, const struct collector *collector)
{
    const struct labels *name = snapshot_label(snapshot, NULL, "collector", collector->type->name);
    const struct health *health = &collector->health;

    for (const struct loss *loss = health->losses; loss < health->losses + health->n_losses; loss++)
        snapshot_add(snapshot, &dropped, snapshot_label(snapshot, name, "reason", loss->reason), loss->count);
}

void self_metrics_add_health(struct snapshot *snapshot, const struct collector *collector)
{
    if (collector->running) {
        add_health(snapshot, &collector->health);
        self_metrics_add_losses(snapshot, collector);
    }
    if (collector->options->bpf_stats)
        object_collect_stats(&collector->object, snapshot);
}

void self_metrics_add_exporter(struct snapshot *snapshot, const struct exporter_status *status)
{
    const struct labels *build = snapshot_label(snapshot, NULL, "version", VERSION);
    struct source_status sources[SOURCES_MAX];

    build = snapshot_label(snapshot, build, "revision", REVISION);
    snapshot_add(snapshot, &build_info, snapshot_label(snapshot, build, "libbpf", object_libbpf_version()), 1);
    snapshot_add(snapshot, &is_paused, NULL, status->is_paused);
    snapshot_add(snapshot, &forgotten, NULL, status->forgotten_scrapers);
    snapshot_add(snapshot, &tick_age, NULL, status->tick_age_ns);
    snapshot_add(snapshot, &lost_lines, NULL, log_queue_count_dropped() + log_relay_count_dropped());
    for (size_t i = 0, n = sources_list(sources); i < n; i++)
        snapshot_add(snapshot, &stuck, snapshot_label(snapshot, NULL, "source", sources[i].name), sources[i].is_stuck);
}
