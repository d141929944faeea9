/* SPDX-License-Identifier: MIT */
#include "exporter/collectors/function/lapse.h"

#include "exporter/base/file.h"
#include "exporter/base/util.h"
#include "exporter/loader/filter.h"

/* With one --filter.pid, a uprobe belongs to that process's main thread. */
static bool has_lost_its_thread(const struct options *options)
{
    AUTO_BUF stat = {0};

    if (filter_only_pid(options) < 0)
        return false;

    int r = file_read(&stat, "%s/%d/stat", options->procfs, filter_only_pid(options));
    return r == -ENOENT || (r == 0 && skip_prefix(strrchr(stat.data, ')'), ") Z"));
}

const char *target_find_lapse(const struct options *options, const struct target *target)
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
