/* SPDX-License-Identifier: MIT */
#include "exporter/cgroup/thread_times.h"

#include <dirent.h>

#include "exporter/base/file.h"
#include "exporter/base/util.h"

#define THREADS_MAX 64
#define DIRECTORIES_MAX 32

struct sum {
    const struct thread_times *times;
    unsigned n_threads, n_directories;
    uint64_t ns;
};

static void add_own_threads(struct sum *sum, const char *directory)
{
    AUTO_BUF tids = {0};
    AUTO_BUF schedstat = {0};

    if (file_read(&tids, "%s/cgroup.threads", directory) < 0 && file_read(&tids, "%s/tasks", directory) < 0)
        return;

    char *at = tids.data, *rest;
    for (unsigned long tid; sum->n_threads < THREADS_MAX && (tid = strtoul(at, &at, 10)) != 0; sum->n_threads++) {
        if (file_read(&schedstat, "%s/%lu/schedstat", sum->times->procfs, tid) < 0)
            continue;
        sum->ns += strtoull(schedstat.data, &rest, 10);
        sum->ns += strtoull(rest, NULL, 10);
    }
}

static void add_directory(struct sum *sum, const char *directory)
{
    DIR *entries = opendir(directory);

    if (!entries)
        return;
    sum->n_directories++;
    add_own_threads(sum, directory);
    for (const struct dirent *entry; sum->n_directories < DIRECTORIES_MAX && (entry = readdir(entries));) {
        AUTO_BUF child = {0};

        if (entry->d_type != DT_DIR || entry->d_name[0] == '.' ||
            sum->times->is_left_out(sum->times->context, entry->d_ino))
            continue;
        buf_printf(&child, "%s/%s", directory, entry->d_name);
        add_directory(sum, buf_string(&child));
    }
    closedir(entries);
}

uint64_t thread_times_ns(const struct thread_times *times, const char *directory)
{
    struct sum sum = {times};

    add_directory(&sum, directory);
    return sum.ns;
}
