/* SPDX-License-Identifier: MIT */
/* Which BPF scheduler is in charge, from sysfs. The sched collector measures under any of them. */
#include "exporter/base/file.h"
#include "exporter/base/util.h"
#include "exporter/loader/collector.h"

static const struct metric enabled = {METRIC_GAUGE, "sched_ext_enabled", "Whether a sched_ext scheduler is in charge."};
static const struct metric info = {METRIC_GAUGE, "sched_ext_info", "Always 1. The label names the loaded scheduler."};
static const struct metric loads = {METRIC_COUNTER, "sched_ext_loads_total",
                                    "Times that a sched_ext scheduler was loaded since boot."};

static int read_line(const struct options *options, const char *name, struct buf *line)
{
    int r = file_read(line, "%s/kernel/sched_ext/%s", options->sysfs, name);

    if (r == 0)
        line->data[strcspn(line->data, "\n")] = '\0';
    return r;
}

static bool is_available(const struct options *options)
{
    AUTO_BUF state = {0};

    return read_line(options, "state", &state) == 0;
}

static int start(struct collector *collector, const struct kernel *kernel)
{
    if (!is_available(collector->options))
        return error_set(&collector->error, -ENOENT,
                         "this kernel has no sched_ext; use one with CONFIG_SCHED_CLASS_EXT");
    return 0;
}

static int collect(struct collector *collector, struct snapshot *snapshot)
{
    AUTO_BUF line = {0};
    int r = read_line(collector->options, "state", &line);

    if (r < 0)
        return error_set(&collector->error, r, "cannot read sched_ext's state: %s", strerror(-r));
    snapshot_add(snapshot, &enabled, NULL, streq(line.data, "enabled"));
    if (read_line(collector->options, "root/ops", &line) == 0)
        snapshot_add(snapshot, &info, snapshot_label(snapshot, NULL, "scheduler", line.data), 1);
    if (read_line(collector->options, "enable_seq", &line) == 0)
        snapshot_add(snapshot, &loads, NULL, strtoull(line.data, NULL, 10));
    return 0;
}

const struct collector_type sched_ext_collector = {
    .name = "sched_ext",
    .help = "Which sched_ext scheduler is loaded",
    .on_by_default = true,
    .is_available = is_available,
    .start = start,
    .collect = collect,
};
