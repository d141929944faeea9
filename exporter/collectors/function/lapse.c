/* SPDX-License-Identifier: MIT */
#include "exporter/collectors/function/lapse.h"

#include "exporter/base/file.h"
#include "exporter/base/log.h"
#include "exporter/base/proc_stat.h"
#include "exporter/base/task.h"
#include "exporter/base/util.h"
#include "exporter/loader/filter.h"

/* With one --filter.pid, a uprobe belongs to that process's main thread. */
static bool has_lost_its_thread(const struct options *options)
{
    AUTO_BUF stat = {0};

    if (filter_only_pid(options) < 0)
        return false;

    int r = file_read(&stat, "%s/%d/stat", options->procfs, filter_only_pid(options));
    return !task_exists((uint32_t)filter_only_pid(options)) ||
           (r == 0 && *proc_stat_text(stat.data, PROC_STAT_STATE) == 'Z');
}

static const char *find_lapse(const struct options *options, const struct target *target)
{
    AUTO_BUF state = {0};

    if (target->spec.kind == TARGET_USER_FUNCTION && binary_is_replaced(options, &target->file.binary))
        return "its file was replaced or removed, and a new one is not measured; restart the exporter";
    if (target->spec.kind == TARGET_USER_FUNCTION && has_lost_its_thread(options))
        return "the main thread of --filter.pid has ended; restart the exporter with another filter";
    if (target->symbol.module[0] &&
        (!target->status->attached ||
         file_read(&state, "%s/module/%s/initstate", options->sysfs, target->symbol.module) == -ENOENT))
        return "its module was unloaded; restart the exporter";
    return NULL;
}

static void check_group(void *job)
{
    const struct lapse_group *group = job;
    struct lapses *lapses = group->lapses;

    for (size_t i = 0; i < lapses->table->n; i++)
        if (lapses->group_of[i] == group)
            lapses->reasons[i] = find_lapse(lapses->options, &lapses->table->targets[i]);
}

static struct lapse_group *find_group(struct lapses *lapses, dev_t device)
{
    struct lapse_group *group = lapses->groups;

    while (group < lapses->groups + lapses->n_groups && group->device != device)
        group++;
    if (group == lapses->groups + LAPSE_GROUPS_MAX)
        return group - 1;
    if (group == lapses->groups + lapses->n_groups) {
        lapses->n_groups++;
        *group = (struct lapse_group){.lapses = lapses, .device = device};
        source_open(&group->source, "probed_files", check_group, group);
    }
    return group;
}

void lapses_open(struct lapses *lapses, const struct options *options, const struct target_table *table)
{
    *lapses = (struct lapses){options, table};
    for (size_t i = 0; i < table->n; i++) {
        const struct target *target = &table->targets[i];

        if (target->spec.kind == TARGET_USER_FUNCTION || target->symbol.module[0])
            lapses->group_of[i] = find_group(lapses, target->file.binary.status.st_dev);
    }
}

void lapses_close(struct lapses *lapses)
{
    for (size_t i = 0; i < lapses->n_groups; i++)
        source_close(&lapses->groups[i].source);
}

void lapses_follow(struct lapses *lapses)
{
    for (struct lapse_group *group = lapses->groups; group < lapses->groups + lapses->n_groups; group++) {
        if (!source_run(&group->source))
            continue;
        for (size_t i = 0; i < lapses->table->n; i++) {
            const struct target *target = &lapses->table->targets[i];

            if (lapses->group_of[i] != group)
                continue;
            if (lapses->reasons[i] && target->status->attached)
                log_warn("a probe has lapsed", "probe", target->spec.label, "err", lapses->reasons[i]);
            target->status->attached = !lapses->reasons[i];
            if (target->status->attached && !lapses->is_orphaned[i] &&
                binary_has_lost_its_process(&target->file.binary)) {
                log_warn("the process in a probe's path has ended; only others that run the same file are measured",
                         "probe", target->spec.label);
                lapses->is_orphaned[i] = true;
            }
        }
    }
}
