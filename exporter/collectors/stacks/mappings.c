/* SPDX-License-Identifier: MIT */
#include "exporter/collectors/stacks/mappings.h"

#include <bpf/bpf.h>
#include <fts.h>
#include <sys/param.h>

#include "exporter/base/clock.h"
#include "exporter/base/file.h"
#include "exporter/base/util.h"

/* No further process is preloaded after the first, and no file after the second. */
#define PRELOAD_NS (2 * NS_PER_SECOND)
#define PRELOAD_FILES_NS (10 * NS_PER_SECOND)

/* JIT code is in no file, so its process asks all the time. While nothing changes, the pauses double. */
#define PAUSE_MIN_NS (NS_PER_SECOND / 100)
#define PAUSE_MAX_NS NS_PER_SECOND

static void read_and_load(struct profile *profile, struct process *process, uint64_t deadline_ns)
{
    const struct process before = *process;
    bool has_changed = processes_read(&profile->processes, process);

    if (has_changed)
        tables_load(&profile->tables, &profile->processes, &before, process, deadline_ns);
    process->pause_ns = has_changed ? 0 : MIN(MAX(2 * process->pause_ns, PAUSE_MIN_NS), PAUSE_MAX_NS);
    process->due_ns = clock_now_ns() + process->pause_ns;
}

/* Returns false once there is no time for more. Half of the table is left for processes that really run. */
static bool preload(struct profile *profile, uint32_t pid, uint64_t start_ns)
{
    if (clock_now_ns() - start_ns > PRELOAD_NS || profile->processes.n_files > MAPPED_FILES_MAX / 2 ||
        profile->processes.n_processes > PROCESSES_MAX / 2 || profile_is_cancelled(profile, 0))
        return false;

    struct process *process = processes_get(&profile->processes, pid);
    if (process)
        read_and_load(profile, process, start_ns + PRELOAD_FILES_NS);
    return true;
}

static void preload_cgroup(struct profile *profile, const struct hierarchy *hierarchy, const char *path,
                           uint64_t start_ns)
{
    AUTO_BUF top = {0};
    AUTO_BUF pids = {0};
    bool goes_on = true;

    buf_printf(&top, "%s/%s", hierarchy->path, hierarchy_relative(hierarchy, path));

    FTS *tree = fts_open((char *[]){(char *)buf_string(&top), NULL},
                         FTS_PHYSICAL | FTS_COMFOLLOW | FTS_NOCHDIR | FTS_NOSTAT, NULL);
    for (const FTSENT *entry; tree && goes_on && (entry = fts_read(tree));) {
        if (entry->fts_info != FTS_D || file_read(&pids, "%s/cgroup.procs", entry->fts_path) < 0)
            continue;

        char *at = pids.data;
        for (unsigned long pid; goes_on && (pid = strtoul(at, &at, 10)) != 0;)
            goes_on = preload(profile, (uint32_t)pid, start_ns);
    }
    if (tree)
        fts_close(tree);
}

void mappings_preload(struct profile *profile, const struct options *options, const struct hierarchy *hierarchy)
{
    uint64_t start_ns = clock_now_ns();

    if (profile->request.pid != 0) {
        preload(profile, profile->request.pid, start_ns);
    } else if (options->filter_pids.n > 0) {
        for (size_t i = 0; i < options->filter_pids.n && preload(profile, options->filter_pids.ids[i], start_ns);)
            i++;
    } else if (!hierarchy->path[0] || options->filter_tids.n > 0) {
        return;
    } else if (profile->cgroup || options->filter_cgroups.n == 0) {
        preload_cgroup(profile, hierarchy, profile->cgroup ?: "", start_ns);
    } else {
        for (size_t i = 0; i < options->filter_cgroups.n; i++)
            preload_cgroup(profile, hierarchy, options->filter_cgroups.items[i], start_ns);
    }
}

/* If this fails, the process's threads keep the stacks that they have, which are marked and counted as cut. */
static void rewalk(int program_fd, uint32_t pid)
{
    union bpf_iter_link_info threads = {.task.pid = pid};
    LIBBPF_OPTS(bpf_link_create_opts, options, .iter_info = &threads, .iter_info_len = sizeof(threads));
    AUTO_CLOSE int link = bpf_link_create(program_fd, 0, BPF_TRACE_ITER, &options);
    AUTO_CLOSE int iterator = link < 0 ? link : bpf_iter_create(link);
    char nothing;

    while (iterator >= 0 && read(iterator, &nothing, sizeof(nothing)) < 0 && errno == EAGAIN)
        continue;
}

bool mappings_follow(struct profile *profile, int requests_fd, int rewalk_fd, uint64_t deadline_ns)
{
    bool has_waiting = false;
    __u32 is_wanted;

    for (__u32 pid = 0; bpf_map_get_next_key(requests_fd, &pid, &pid) == 0;) {
        if (bpf_map_lookup_elem(requests_fd, &pid, &is_wanted) < 0 || !is_wanted)
            continue;

        struct process *process = processes_get(&profile->processes, pid);
        if (clock_now_ns() >= deadline_ns || profile_is_cancelled(profile, 0))
            break;
        has_waiting |= process && clock_now_ns() < process->due_ns;
        if (process && clock_now_ns() < process->due_ns)
            continue;
        /* Cleared first, so that a request that comes meanwhile is not lost, and one with no room is counted once. */
        bpf_map_update_elem(requests_fd, &pid, &(__u32){0}, BPF_EXIST);
        if (!process)
            continue;
        read_and_load(profile, process, deadline_ns);
        if (rewalk_fd >= 0)
            rewalk(rewalk_fd, pid);
    }
    return has_waiting;
}

void mappings_read_last(struct profile *profile, int requests_fd)
{
    for (__u32 pid = 0; bpf_map_get_next_key(requests_fd, &pid, &pid) == 0 && !profile_is_cancelled(profile, 0);) {
        struct process *process = processes_get(&profile->processes, pid);

        if (process)
            processes_read(&profile->processes, process);
    }
}
