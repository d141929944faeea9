/* SPDX-License-Identifier: MIT */
/*
 * Which BPF scheduler is in charge, from sysfs. The sched collector measures under any of them. Only with
 * --sched-ext.queues does this one load a BPF object (sched_ext/queues.c).
 */
#include "exporter/base/clock.h"
#include "exporter/base/file.h"
#include "exporter/base/source.h"
#include "exporter/base/util.h"
#include "exporter/collectors/sched_ext/queues.h"

static const struct metric enabled = {METRIC_GAUGE, "sched_ext_enabled", "Whether a sched_ext scheduler is in charge."};
static const struct metric info = {METRIC_GAUGE, "sched_ext_info", "Always 1. The label names the loaded scheduler."};
static const struct metric loads = {METRIC_COUNTER, "sched_ext_loads_total",
                                    "Times that a sched_ext scheduler was loaded since boot."};

#define FRESH_NS (5 * NS_PER_SECOND)

struct reading {
    int error;
    bool is_enabled, has_scheduler, has_loads;
    char scheduler[256];
    uint64_t loads, at_ns;
};

struct sched_ext {
    struct source source;
    const struct options *options;
    struct reading job, latest;
    struct queues queues;
};

static int read_line(const struct options *options, const char *name, struct buf *line)
{
    int r = file_read(line, "%s/kernel/sched_ext/%s", options->sysfs, name);

    if (r == 0)
        line->data[strcspn(line->data, "\n")] = '\0';
    return r;
}

static bool is_asked_for(const struct options *options)
{
    return options->sched_ext_queues;
}

static bool is_available(const struct options *options)
{
    AUTO_BUF state = {0};

    return read_line(options, "state", &state) == 0;
}

static void read_state(void *job)
{
    struct sched_ext *ext = job;
    struct reading *reading = &ext->job;
    AUTO_BUF line = {0};

    reading->at_ns = clock_now_ns();
    reading->error = read_line(ext->options, "state", &line);
    reading->is_enabled = reading->error == 0 && streq(line.data, "enabled");
    reading->has_scheduler = read_line(ext->options, "root/ops", &line) == 0;
    snprintf(reading->scheduler, sizeof(reading->scheduler), "%s", reading->has_scheduler ? line.data : "");
    reading->has_loads = read_line(ext->options, "enable_seq", &line) == 0;
    reading->loads = reading->has_loads ? strtoull(line.data, NULL, 10) : 0;
}

static int start(struct collector *collector, const struct kernel *kernel)
{
    struct sched_ext *ext = collector->state;

    if (!is_available(collector->options))
        return error_set(&collector->error, -ENOENT,
                         "this kernel has no sched_ext; use one with CONFIG_SCHED_CLASS_EXT%s",
                         is_asked_for(collector->options) ? ", or drop --sched-ext.queues" : "");
    ext->options = collector->options;
    source_open(&ext->source, "sched_ext", read_state, ext);
    return ext->options->sched_ext_queues ? queues_start(&ext->queues, collector, kernel) : 0;
}

static void tick(struct collector *collector, uint64_t now_ns)
{
    if (collector->options->sched_ext_queues)
        queues_tick(&((struct sched_ext *)collector->state)->queues, collector, now_ns);
}

static void half_tick(struct collector *collector, uint64_t now_ns)
{
    struct sched_ext *ext = collector->state;

    if (source_run(&ext->source))
        ext->latest = ext->job;
}

static int collect(struct collector *collector, struct snapshot *snapshot)
{
    const struct sched_ext *ext = collector->state;
    const struct reading *reading = &ext->latest;

    if (reading->error < 0)
        return error_set(&collector->error, reading->error, "cannot read sched_ext's state: %s",
                         strerror(-reading->error));
    if (collector->options->sched_ext_queues)
        queues_collect(&ext->queues, &collector->object, snapshot);
    if (reading->has_loads)
        snapshot_add(snapshot, &loads, NULL, reading->loads);
    if (clock_now_ns() - reading->at_ns > FRESH_NS)
        return 0;
    snapshot_add(snapshot, &enabled, NULL, reading->is_enabled);
    if (reading->has_scheduler)
        snapshot_add(snapshot, &info, snapshot_label(snapshot, NULL, "scheduler", reading->scheduler), 1);
    return 0;
}

static void stop(struct collector *collector)
{
    source_close(&((struct sched_ext *)collector->state)->source);
}

const struct collector_type sched_ext_collector = {
    .name = "sched_ext",
    .help = "Which sched_ext scheduler is loaded, and with --sched-ext.queues the waits in its queues",
    .on_by_default = true,
    .is_asked_for = is_asked_for,
    .is_available = is_available,
    .state_size = sizeof(struct sched_ext),
    .start = start,
    .tick = tick,
    .half_tick = half_tick,
    .collect = collect,
    .stop = stop,
};
