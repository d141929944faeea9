/* SPDX-License-Identifier: MIT */
#include "exporter/loader/filter.h"

#include <bpf/bpf.h>
#include <sys/param.h>

#include "exporter/base/clock.h"
#include "exporter/base/file.h"
#include "exporter/base/log.h"
#include "exporter/base/task.h"
#include "exporter/base/util.h"

#define TASK_CHECKS_PER_TICK 64

static int add_key(const struct filter *filter, enum filter_kind kind, uint64_t id)
{
    return bpf_map_update_elem(filter->map_fd, &(__u64){FILTER_KEY(kind, id)}, &(__u8){FILTER_IN_FORCE}, BPF_ANY);
}

int filter_check_task(const char *procfs, enum filter_kind kind, uint32_t id, const char *flag, struct error *error)
{
    AUTO_BUF status = {0};

    if (!kernel_sees_our_pids())
        return error_set(error, -EINVAL,
                         "%s cannot work inside a pid namespace, as the probes see the host's ids; share the "
                         "host's (hostPID), or choose by cgroup",
                         flag);
    if (!task_exists(id))
        return error_set(error, -ESRCH, "%s: no %s %u; give one that is running", flag,
                         kind == FILTER_PID ? "process" : "thread", id);
    if (kind != FILTER_PID || task_is_process(id))
        return 0;

    const char *line = file_read(&status, "%s/%u/status", procfs, id) == 0 ? strstr(status.data, "\nTgid:") : NULL;
    if (!line)
        return error_set(error, -ESRCH, "%s: %u is a thread; give its process", flag, id);
    return error_set(error, -ESRCH, "%s: %u is a thread of process %lu; give that", flag, id,
                     strtoul(line + strlen("\nTgid:"), NULL, 10));
}

static int add_ids(struct filter *filter, enum filter_kind kind, const struct id_list *list,
                   const struct kernel *kernel, struct error *error)
{
    for (const uint32_t *id = list->ids; id < list->ids + list->n; id++) {
        if (kind == FILTER_CPU && *id >= kernel->n_cpus)
            return error_set(error, -ENODEV, "--filter.cpu: no CPU %u; give numbers up to %u", *id, kernel->n_cpus - 1);

        int r = kind == FILTER_CPU ? 0
                                   : filter_check_task(filter->options->procfs, kind, *id,
                                                       kind == FILTER_PID ? "--filter.pid" : "--filter.tid", error);
        if (r < 0)
            return r;
        r = add_key(filter, kind, *id);
        if (r < 0)
            return kernel_explain(kernel, r, "fill the filter", error);
    }
    filter->config.by[kind] = list->n > 0;
    return 0;
}

static void forget_if_ended(const struct filter *filter, enum filter_kind kind, uint32_t id)
{
    __u64 key = FILTER_KEY(kind, id);
    __u8 state;
    char number[16];

    if (bpf_map_lookup_elem(filter->map_fd, &key, &state) < 0 || (state == FILTER_IN_FORCE && task_exists(id)))
        return;
    bpf_map_delete_elem(filter->map_fd, &key);
    snprintf(number, sizeof(number), "%u", id);
    if (kind == FILTER_PID)
        log_warn("a process of --filter.pid has ended, and no other with its id is measured", "pid", number);
    else
        log_warn("a thread of --filter.tid has ended, and no other with its id is measured", "tid", number);
}

static void follow_tasks(struct filter *filter)
{
    const struct id_list *pids = &filter->options->filter_pids, *tids = &filter->options->filter_tids;

    for (size_t n = 0; n < MIN(pids->n + tids->n, TASK_CHECKS_PER_TICK); n++) {
        size_t i = filter->next_task++ % (pids->n + tids->n);

        if (i < pids->n)
            forget_if_ended(filter, FILTER_PID, pids->ids[i]);
        else
            forget_if_ended(filter, FILTER_TID, tids->ids[i - pids->n]);
    }
}

static void find_cgroups(void *job)
{
    struct filter *filter = job;

    for (size_t i = 0; i < filter->options->filter_cgroups.n; i++)
        filter->found_ids[i] = hierarchy_cgroup_id(&filter->hierarchy, filter->options->filter_cgroups.items[i]);
}

static void follow_cgroups(struct filter *filter)
{
    if (filter->options->filter_cgroups.n == 0 || !source_run(&filter->source))
        return;
    for (size_t i = 0; i < filter->options->filter_cgroups.n; i++) {
        uint64_t id = filter->found_ids[i];

        if (id == 0 || id == filter->cgroup_ids[i])
            continue;
        bpf_map_delete_elem(filter->map_fd, &(__u64){FILTER_KEY(FILTER_CGROUP, filter->cgroup_ids[i])});
        if (add_key(filter, FILTER_CGROUP, id) == 0)
            filter->cgroup_ids[i] = id;
    }
}

void filter_tick(struct filter *filter)
{
    follow_tasks(filter);
    follow_cgroups(filter);
}

static size_t count_levels(const struct hierarchy *hierarchy, const char *name)
{
    size_t n = 0;

    for (const char *at = hierarchy_relative(hierarchy, name); *at; at++)
        n += at[0] != '/' && (at[1] == '/' || at[1] == '\0');
    return n;
}

static int add_cgroups(struct filter *filter, struct error *error)
{
    const struct string_list *names = &filter->options->filter_cgroups;
    int r = names->n > 0 ? hierarchy_find(filter->options, &filter->hierarchy, error) : 0;

    if (r < 0)
        return r;
    if (names->n > 0)
        source_open(&filter->source, "cgroup_tree", find_cgroups, filter);
    follow_cgroups(filter);
    for (size_t i = 0; i < names->n; i++) {
        if (count_levels(&filter->hierarchy, names->items[i]) >= CGROUP_LEVELS_MAX)
            return error_set(error, -EINVAL, "--filter.cgroup: %.300s is more than %d levels deep; give an ancestor",
                             names->items[i], CGROUP_LEVELS_MAX - 1);
        if (filter->cgroup_ids[i] == 0)
            return error_set(error, -ENOENT,
                             "--filter.cgroup: no cgroup %.300s in %.300s; give a path as /proc/PID/cgroup shows it",
                             names->items[i], filter->hierarchy.path);
    }
    filter->config.by[FILTER_CGROUP] = names->n > 0;
    filter->config.cgroup_v1 = filter->hierarchy.v1;
    return 0;
}

int filter_open(struct filter *filter, const struct options *options, const struct kernel *kernel, struct error *error)
{
    size_t n_keys =
        options->filter_pids.n + options->filter_tids.n + options->filter_cpus.n + options->filter_cgroups.n;

    *filter = (struct filter){.options = options, .config = {clock_now_ns(), .any = n_keys > 0}};
    filter->map_fd = bpf_map_create(BPF_MAP_TYPE_HASH, "filter", sizeof(__u64), sizeof(__u8), (__u32)n_keys + 1, NULL);
    if (filter->map_fd < 0)
        return kernel_explain(kernel, filter->map_fd, "create a BPF map", error);

    int r = add_ids(filter, FILTER_PID, &options->filter_pids, kernel, error);
    if (r == 0)
        r = add_ids(filter, FILTER_TID, &options->filter_tids, kernel, error);
    if (r == 0)
        r = add_ids(filter, FILTER_CPU, &options->filter_cpus, kernel, error);
    return r < 0 ? r : add_cgroups(filter, error);
}

void filter_close(struct filter *filter)
{
    source_close(&filter->source);
    if (filter->options)
        close_pointer(&filter->map_fd);
    filter->options = NULL;
}

int filter_only_pid(const struct options *options)
{
    return options->filter_pids.n == 1 ? (int)options->filter_pids.ids[0] : -1;
}
