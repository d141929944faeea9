/* SPDX-License-Identifier: MIT */
#include "exporter/loader/linger.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <sched.h>
#include <signal.h>
#include <sys/eventfd.h>
#include <sys/syscall.h>

#include "exporter/base/file.h"
#include "exporter/base/offload.h"
#include "exporter/base/util.h"

#define QUICK_PROBES_MAX 24 /* the collectors' own tracepoints are about half of these */
#define FDS_MAX 4096

enum kind {
    KIND_CLOSED,
    KIND_PROBE,
    KIND_FILE,
    KIND_OTHER,
};

/* This needs no free descriptor. */
static enum kind kind_of(int fd)
{
    char path[32] = "";

    if (fcntl(fd, F_GETFD) < 0)
        return KIND_CLOSED;
    if (readlink(file_link_of(fd).path, path, sizeof(path) - 1) > 0 && skip_prefix(path, "anon_inode:"))
        return strstr(path, "perf_event") || strstr(path, "bpf_link") ? KIND_PROBE : KIND_OTHER;
    return file_may_be_regular(fd) ? KIND_FILE : KIND_OTHER;
}

static size_t count_of(enum kind kind)
{
    size_t n = 0;

    for (int fd = 0; fd < FDS_MAX; fd++)
        n += kind_of(fd) == kind;
    return n;
}

static void close_all_of(enum kind kind)
{
    for (int fd = 0; fd < FDS_MAX; fd++)
        if (kind_of(fd) == kind)
            close(fd);
}

/* A pidfd is ready once the last thread has gone. Without a free descriptor for it, this only polls. */
static void wait_for_end_of(pid_t parent)
{
    struct pollfd end = {(int)syscall(SYS_pidfd_open, parent, 0), POLLIN};

    if (end.fd < 0 && errno == ESRCH)
        return;
    while (poll(&end, 1, 1000) <= 0 && getppid() == parent)
        continue;
}

void linger_with_probes(void)
{
    static bool is_lingering;
    pid_t parent = getpid();

    if (count_of(KIND_PROBE) <= QUICK_PROBES_MAX || __atomic_exchange_n(&is_lingering, true, __ATOMIC_RELAXED) ||
        fork() != 0)
        return;
    close_all_of(KIND_OTHER);
    closefrom(FDS_MAX);
    wait_for_end_of(parent);
    close_all_of(KIND_PROBE);
    _exit(EXIT_SUCCESS);
}

void linger_with_files(void)
{
    pid_t parent = getpid();
    bool has_files = offload_is_needed() && count_of(KIND_FILE) > 0;

    if (!has_files && !offload_is_running())
        return;

    int blank = eventfd(0, 0);
    for (int fd = 0; fd < FDS_MAX; fd++) {
        enum kind kind = kind_of(fd);

        /* Other threads may still use the number, and libmicrohttpd aborts if it finds one closed. */
        if ((kind == KIND_PROBE || kind == KIND_OTHER) && dup2(blank, fd) < 0)
            close(fd);
    }
    /* While another process shares the table of descriptors, our exit closes none of them. */
    if (syscall(SYS_clone, CLONE_FILES | SIGCHLD, 0L, 0L, 0L, 0L) == 0) {
        wait_for_end_of(parent);
        _exit(EXIT_SUCCESS);
    }
}
