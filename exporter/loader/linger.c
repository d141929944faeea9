/* SPDX-License-Identifier: MIT */
#include "exporter/loader/linger.h"

#include <dirent.h>
#include <sched.h>
#include <signal.h>
#include <sys/eventfd.h>
#include <sys/syscall.h>

#include "exporter/base/file.h"
#include "exporter/base/offload.h"
#include "exporter/base/util.h"

#define QUICK_PROBES_MAX 24 /* the collectors' own tracepoints are about half of these */
#define FDS_MAX 4096
#define POLL_US 10000

enum kind {
    KIND_CLOSED,
    KIND_PROBE,
    KIND_FILE,
    KIND_OTHER,
    N_KINDS,
};

struct descriptors {
    uint8_t kinds[FDS_MAX];
    size_t n[N_KINDS];
};

static enum kind kind_of(int fd)
{
    char path[32] = "";

    if (readlink(file_link_of(fd).path, path, sizeof(path) - 1) < 0)
        return KIND_CLOSED;
    if (skip_prefix(path, "anon_inode:"))
        return strstr(path, "perf_event") || strstr(path, "bpf_link") ? KIND_PROBE : KIND_OTHER;
    return file_may_be_regular(fd) ? KIND_FILE : KIND_OTHER;
}

static void list_descriptors(struct descriptors *ret)
{
    DIR *fds = opendir("/proc/self/fd");

    *ret = (struct descriptors){0};
    if (!fds)
        return;
    for (const struct dirent *entry; (entry = readdir(fds));) {
        long fd = strtol(entry->d_name, NULL, 10);

        if (entry->d_name[0] != '.' && fd < FDS_MAX && fd != dirfd(fds))
            ret->n[ret->kinds[fd] = (uint8_t)kind_of((int)fd)]++;
    }
    closedir(fds);
}

static void wait_for_end_of(pid_t parent)
{
    while (getppid() == parent)
        usleep(POLL_US);
}

void linger_with_probes(void)
{
    static bool is_lingering;
    struct descriptors open;
    pid_t parent = getpid();

    list_descriptors(&open);
    if (open.n[KIND_PROBE] <= QUICK_PROBES_MAX || __atomic_exchange_n(&is_lingering, true, __ATOMIC_RELAXED) ||
        fork() != 0)
        return;
    for (int fd = 0; fd < FDS_MAX; fd++)
        if (open.kinds[fd] != KIND_PROBE && open.kinds[fd] != KIND_FILE)
            close(fd);
    closefrom(FDS_MAX);
    wait_for_end_of(parent);
    for (int fd = 0; fd < FDS_MAX; fd++)
        if (open.kinds[fd] == KIND_PROBE)
            close(fd);
    _exit(EXIT_SUCCESS);
}

void linger_with_files(void)
{
    struct descriptors open;
    pid_t parent = getpid();

    list_descriptors(&open);
    if (!offload_is_running() && (open.n[KIND_FILE] == 0 || !offload_is_needed()))
        return;
    /* While another process shares the table of descriptors, our exit closes none of them. */
    if (syscall(SYS_clone, CLONE_FILES | SIGCHLD, 0L, 0L, 0L, 0L) == 0) {
        wait_for_end_of(parent);
        _exit(EXIT_SUCCESS);
    }

    /* Other threads may still use these numbers, and libmicrohttpd aborts if it finds one closed. */
    int blank = eventfd(0, 0);
    for (int fd = 0; fd < FDS_MAX; fd++)
        if (open.kinds[fd] == KIND_PROBE || open.kinds[fd] == KIND_OTHER)
            dup2(blank, fd);
}
