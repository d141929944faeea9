/* SPDX-License-Identifier: MIT */
#include "exporter/cgroup/settings.h"

#include <sys/param.h>

#include "exporter/base/file.h"
#include "exporter/base/util.h"

#define V1_DEFAULT_SHARES 1024

const struct cgroup_settings *settings_of(const struct settings *settings, const char *path, size_t len)
{
    static const struct cgroup_settings unknown;

    for (size_t i = 0; i < settings->n; i++)
        if (strncmp(settings->cgroups[i].path, path, len) == 0 && settings->cgroups[i].path[len] == '\0')
            return &settings->cgroups[i];
    return &unknown;
}

void settings_want(struct settings *settings, const char *path)
{
    if (!path || path[0] != '/')
        return;
    if (!settings->cgroups) {
        settings->cgroups = calloc(SETTINGS_CGROUPS_MAX, sizeof(*settings->cgroups));
        settings->n = 0;
    }
    for (size_t len = strlen(path); len > 0; len = cgroup_parent_len(path, len)) {
        if (!settings->cgroups || settings->n == SETTINGS_CGROUPS_MAX || settings_of(settings, path, len)->path)
            return;

        char *copy = strndup(path, len);
        if (copy)
            settings->cgroups[settings->n++].path = copy;
    }
}

void settings_free(struct settings *settings)
{
    for (size_t i = 0; i < settings->n; i++)
        free(settings->cgroups[i].path);
    free(settings->cgroups);
    *settings = (struct settings){0};
}

/* The file's text, or an empty one. It lasts until the next use of `text`. */
static const char *read_text(struct buf *text, const char *directory, const char *path, const char *file)
{
    return *directory && file_read(text, "%s%s/%s", directory, path, file) == 0 ? text->data : "";
}

/* 0 for "max", for -1, and for a missing file. */
static uint64_t read_number(const char *directory, const char *path, const char *file, const char *after)
{
    AUTO_BUF text = {0};
    const char *at = strstr(read_text(&text, directory, path, file), after);

    return at ? (uint64_t)MAX(strtoll(at + strlen(after), NULL, 10), 0) : 0;
}

/* Returns how many CPUs the list has. One that is too long to keep is left empty. */
static uint64_t read_cpus(const char *directory, const char *path, const char *file, char ret[CPU_LIST_LEN])
{
    AUTO_BUF text = {0};
    const char *list = read_text(&text, directory, path, file);
    struct id_list ids = {0};
    size_t len = strspn(list, "0123456789,-");

    parse_id_list(list, 0, UINT16_MAX, &ids);
    snprintf(ret, CPU_LIST_LEN, "%.*s", len < CPU_LIST_LEN ? (int)len : 0, list);
    return ids.n;
}

static void read_cgroup(const struct settings *settings, struct cgroup_settings *cgroup)
{
    const char *names = settings->names.directory, *cpu = settings->cpu.directory, *path = cgroup->path;
    AUTO_BUF text = {0};

    cgroup->exists = file_read(&text, "%s%s/cgroup.procs", names, path) == 0;
    cgroup->has_processes = cgroup->exists && text.len > 0;
    if (settings->cpu.v1) {
        uint64_t shares = read_number(cpu, path, "cpu.shares", "");

        cgroup->weight = (shares * 100 + V1_DEFAULT_SHARES - 1) / V1_DEFAULT_SHARES;
        cgroup->quota_us = read_number(cpu, path, "cpu.cfs_quota_us", "");
        cgroup->period_us = read_number(cpu, path, "cpu.cfs_period_us", "");
    } else {
        cgroup->weight = read_number(cpu, path, "cpu.weight", "");
        cgroup->quota_us = read_number(cpu, path, "cpu.max", "");
        cgroup->period_us = read_number(cpu, path, "cpu.max", " ");
    }
    cgroup->has_throttled = read_number(cpu, path, "cpu.stat", "nr_throttled ") > 0;
    cgroup->n_cpus = read_cpus(settings->cpuset.directory, path,
                               settings->cpuset.v1 ? "cpuset.effective_cpus" : "cpuset.cpus.effective", cgroup->cpus);
    cgroup->memory_high = read_number(names, path, "memory.high", "");
    cgroup->memory_current = read_number(names, path, "memory.current", "");
}

static bool offers(const struct hierarchy *hierarchy, const char *name)
{
    AUTO_BUF text = {0};
    char *rest;

    if (hierarchy->v1 || file_read(&text, "%s/cgroup.controllers", hierarchy->path) < 0)
        return false;
    for (const char *word = strtok_r(text.data, " \n", &rest); word; word = strtok_r(NULL, " \n", &rest))
        if (streq(word, name))
            return true;
    return false;
}

/* On a hybrid host the controllers are in v1 trees, where systemd and the runtimes use the same paths. */
static void find_controllers(struct settings *settings, const struct options *options)
{
    struct hierarchy names, v1;

    if (hierarchy_find(options, &names, &(struct error){0}) < 0)
        return;
    memcpy(settings->names.directory, names.path, PATH_MAX);
    settings->names.v1 = names.v1;
    settings->cpu = settings->cpuset = (struct controller){.v1 = true};
    if (offers(&names, "cpu"))
        settings->cpu = settings->names;
    else if (hierarchy_find_version(options, true, &v1))
        memcpy(settings->cpu.directory, v1.path, PATH_MAX);
    if (offers(&names, "cpuset"))
        settings->cpuset = settings->names;
    else
        snprintf(settings->cpuset.directory, PATH_MAX, "%s/fs/cgroup/cpuset", options->sysfs);
}

/* The advice is followed on the host, and not in the exporter's container. */
static void translate_for_host(struct controller *controller, const struct options *options)
{
    const char *in_sysfs = skip_prefix(controller->directory, options->sysfs);
    const char *in_root = streq(options->rootfs, "/") ? NULL : skip_prefix(controller->directory, options->rootfs);
    const char *prefix = in_sysfs ? "/sys" : "", *rest = in_sysfs ?: in_root;
    char *directory;

    if (!rest || asprintf(&directory, "%s%s", prefix, rest) < 0)
        return;
    snprintf(controller->directory, PATH_MAX, "%s", directory);
    free(directory);
}

/* Without switch_all, a scheduler has only the tasks that asked for it. */
static void read_bpf_scheduler(struct settings *settings, const char *sysfs)
{
    AUTO_BUF text = {0};

    if (read_number(sysfs, "/kernel/sched_ext", "switch_all", "") == 0)
        return;

    const char *name = read_text(&text, sysfs, "/kernel/sched_ext/root", "ops");
    snprintf(settings->bpf_scheduler, sizeof(settings->bpf_scheduler), "%.*s", (int)strcspn(name, "\n"), name);
}

void settings_read(struct settings *settings, const struct options *options)
{
    settings->n_cpus = read_cpus(options->sysfs, "/devices/system/cpu", "online", settings->cpus);
    if (settings->n == 0)
        return;
    settings->rt_runtime_us = read_number(options->procfs, "/sys/kernel", "sched_rt_runtime_us", "");
    settings->rt_period_us = read_number(options->procfs, "/sys/kernel", "sched_rt_period_us", "");
    read_bpf_scheduler(settings, options->sysfs);
    find_controllers(settings, options);
    for (size_t i = 0; i < settings->n; i++)
        read_cgroup(settings, &settings->cgroups[i]);
    translate_for_host(&settings->names, options);
    translate_for_host(&settings->cpu, options);
    translate_for_host(&settings->cpuset, options);
}
