/* SPDX-License-Identifier: MIT */
#include "exporter/loader/filter.h"

#include <bpf/bpf.h>

#include "exporter/base/file.h"
#include "exporter/base/util.h"

static int add_key(const struct filter *filter, enum filter_kind kind, uint64_t id)
{
    return bpf_map_update_elem(filter->map_fd, &(__u64){FILTER_KEY(kind, id)}, &(__u8){1}, BPF_ANY);
}

int filter_check_task(const char *procfs, enum filter_kind kind, uint32_t id, const char *flag, struct error *error)
{
    AUTO_BUF status = {0};

    if (!kernel_sees_our_pids())
        return error_set(error, -EINVAL,
                         "%s cannot work inside a pid namespace, as the probes see the host's ids; share the "
                         "host's (hostPID), or choose by cgroup",
                         flag);
    if (file_read(&status, "%s/%u/status", procfs, id) < 0)
        return error_set(error, -ESRCH, "%s: no %s %u; give one that is running", flag,
                         kind == FILTER_PID ? "process" : "thread", id);

    const char *line = strstr(status.data, "\nTgid:");
    unsigned long tgid = line ? strtoul(line + strlen("\nTgid:"), NULL, 10) : id;
    if (kind == FILTER_PID && tgid != id)
        return error_set(error, -ESRCH, "%s: %u is a thread of process %lu; give that", flag, id, tgid);
    return 0;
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

void filter_tick(struct filter *filter)
{
    for (size_t i = 0; i < filter->options->filter_cgroups.n; i++) {
        uint64_t id = hierarchy_cgroup_id(&filter->hierarchy, filter->options->filter_cgroups.items[i]);

        if (id == 0 || id == filter->cgroup_ids[i])
            continue;
        bpf_map_delete_elem(filter->map_fd, &(__u64){FILTER_KEY(FILTER_CGROUP, filter->cgroup_ids[i])});
        if (add_key(filter, FILTER_CGROUP, id) == 0)
            filter->cgroup_ids[i] = id;
    }
}

static size_t count_levels(const struct hierarchy *hierarchy, const char *name)
{
    size_t n = 0;

    for (const char *at = skip_prefix(name, hierarchy->path) ?: name; *at; at++)
        n += at[0] != '/' && (at[1] == '/' || at[1] == '\0');
    return n;
}

static int add_cgroups(struct filter *filter, struct error *error)
{
    const struct string_list *names = &filter->options->filter_cgroups;
    int r = names->n > 0 ? hierarchy_find(filter->options, &filter->hierarchy, error) : 0;

    if (r < 0)
        return r;
    filter_tick(filter);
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

    *filter = (struct filter){.options = options, .config.any = n_keys > 0};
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
    if (filter->options)
        close_pointer(&filter->map_fd);
    filter->options = NULL;
}

int filter_only_pid(const struct options *options)
{
    return options->filter_pids.n == 1 ? (int)options->filter_pids.ids[0] : -1;
}
