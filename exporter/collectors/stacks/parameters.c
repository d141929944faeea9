/* SPDX-License-Identifier: MIT */
/* Parses the query parameters of a request for a profile. */
#include <sys/param.h>

#include "exporter/base/clock.h"
#include "exporter/base/util.h"
#include "exporter/cgroup/settings.h"
#include "exporter/collectors/stacks/profile.h"

#define SECONDS_DEFAULT 10
#define SECONDS_MAX 60
#define SAMPLE_MIN 0.0001

/* Whether a cgroup is at, above or below one that --filter.cgroup names. */
static bool can_pass_filter(const struct options *options, const struct hierarchy *hierarchy, const char *name)
{
    const char *path = hierarchy_relative(hierarchy, name);

    for (size_t i = 0; i < options->filter_cgroups.n; i++) {
        const char *filter = hierarchy_relative(hierarchy, options->filter_cgroups.items[i]);
        size_t common = MIN(strlen(path), strlen(filter));

        common -= common > 0 && path[common - 1] == '/';
        if (common <= 1 || (cgroup_is_within(path, filter, common) && cgroup_is_within(filter, path, common)))
            return true;
    }
    return options->filter_cgroups.n == 0;
}

static int parse_cgroup(struct profile *profile, const struct options *options, const struct hierarchy *hierarchy,
                        const char *path, struct error *error)
{
    if (path[0] != '/' || !hierarchy->path[0] || !(profile->request.cgroup_id = hierarchy_cgroup_id(hierarchy, path)))
        return error_set(error, -EINVAL, "no cgroup '%.300s'; give its path, as sched_cgroup_info has it", path);
    if (!can_pass_filter(options, hierarchy, path))
        return error_set(error, -EINVAL, "cgroup '%.300s' is outside --filter.cgroup, so none of its tasks is measured",
                         path);
    profile->cgroup = path;
    return 0;
}

static int parse_one(struct profile *profile, const struct options *options, const struct hierarchy *hierarchy,
                     const struct param *param, struct error *error)
{
    uint64_t number;
    double seconds;

    if (streq(param->key, "seconds")) {
        if (parse_decimal(param->value, 0.01, SECONDS_MAX, &seconds) < 0)
            return error_set(error, -EINVAL, "seconds must be a number from 0.01 to %d", SECONDS_MAX);
        profile->duration_ns = (uint64_t)(seconds * 1e9);
    } else if (streq(param->key, "sample")) {
        if (parse_decimal(param->value, SAMPLE_MIN, 1, &profile->sample_share) < 0)
            return error_set(error, -EINVAL, "sample must be a share from %g to 1", SAMPLE_MIN);
    } else if (streq(param->key, "format")) {
        profile->folded = streq(param->value, "folded");
        if (!profile->folded && !streq(param->value, "pprof"))
            return error_set(error, -EINVAL, "format must be pprof or folded");
    } else if (streq(param->key, "min_block") && profile->request.by_time) {
        if (parse_duration(param->value, 0, SECONDS_MAX * NS_PER_SECOND, &number) < 0)
            return error_set(error, -EINVAL, "min_block must be a duration such as 250us, up to %ds", SECONDS_MAX);
        profile->request.min_block_ns = number;
    } else if (streq(param->key, "pid")) {
        if (parse_number(param->value, 1, INT32_MAX, &number) < 0)
            return error_set(error, -EINVAL, "pid must be one process's id");
        profile->request.pid = (uint32_t)number;
        return filter_check_task(options->procfs, FILTER_PID, profile->request.pid, "pid", error);
    } else if (streq(param->key, "cgroup")) {
        return parse_cgroup(profile, options, hierarchy, param->value, error);
    } else if (streq(param->key, "waker") && profile->request.by_time) {
        profile->wants_wakers = streq(param->value, "1");
        if (!profile->wants_wakers && !streq(param->value, "0"))
            return error_set(error, -EINVAL, "waker must be 1 or 0");
    } else {
        return error_set(error, -EINVAL, "unknown parameter '%.100s'; there are seconds, format, pid, cgroup, %ssample",
                         param->key, profile->request.by_time ? "min_block, waker, " : "");
    }
    return 0;
}

int profile_parse(struct profile *profile, const struct options *options, const struct hierarchy *hierarchy,
                  const struct request *request, struct error *error)
{
    profile->request.by_time = has_suffix(request->path, "/offcpu");
    profile->request.min_block_ns = options->stacks_min_block_ns;
    profile->duration_ns = request->is_report ? options->report_ns : SECONDS_DEFAULT * NS_PER_SECOND;
    profile->is_report = request->is_report;
    profile->sample_share = 1;
    profile->socket = request->socket;
    profile->processes.procfs = options->procfs;
    profile->processes.rootfs = options->rootfs;

    if (request_refuse_repeats(request, error) < 0)
        return -EINVAL;
    for (const struct param *param = request->params; param < request->params + request->n_params; param++)
        if (parse_one(profile, options, hierarchy, param, error) < 0)
            return -EINVAL;
    profile->request.sample_below = (uint64_t)(profile->sample_share * 0x1p32);
    return 0;
}
