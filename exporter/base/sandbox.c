/* SPDX-License-Identifier: MIT */
#include "exporter/base/sandbox.h"

#include <errno.h>
#include <linux/capability.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/wait.h>

#include "exporter/base/clock.h"
#include "exporter/base/file.h"
#include "exporter/base/util.h"

void *sandbox_share(size_t bytes)
{
    void *shared = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);

    return shared == MAP_FAILED ? NULL : shared;
}

void sandbox_unshare(void *shared, size_t bytes)
{
    munmap(shared, bytes);
}

/* RLIM_INFINITY if the present size cannot be read. */
static rlim_t address_space_after(size_t more_bytes)
{
    AUTO_BUF sizes = {0};

    if (file_read(&sizes, "/proc/self/statm") < 0)
        return RLIM_INFINITY;
    return strtoull(sizes.data, NULL, 10) * (size_t)getpagesize() + more_bytes;
}

bool sandbox_drop_capabilities(void)
{
    struct __user_cap_header_struct header = {_LINUX_CAPABILITY_VERSION_3};
    struct __user_cap_data_struct none[_LINUX_CAPABILITY_U32S_3] = {0};

    return syscall(SYS_capset, &header, none) == 0;
}

static void close_all_but(int kept_fd, unsigned first, unsigned last)
{
    if (kept_fd >= (int)first && (unsigned)kept_fd <= last) {
        if ((unsigned)kept_fd > first)
            close_range(first, (unsigned)kept_fd - 1, 0);
        first = (unsigned)kept_fd + 1;
    }
    close_range(first, last, 0);
}

/* A child that hangs on a file must not keep the exporter's port or its probes. */
static bool confine_self(const struct sandbox *limits, rlim_t bytes)
{
    const struct itimerval timer = {
        .it_value = {(time_t)(limits->cpu_ns / NS_PER_SECOND), (long)(limits->cpu_ns % NS_PER_SECOND / 1000) | 1}};
    sigset_t signals;

    /* The standard streams come last, since closing a report's file on FUSE waits for its server. */
    close_all_but(limits->kept_fd, STDERR_FILENO + 1, ~0U);
    close_all_but(limits->kept_fd, STDIN_FILENO, STDERR_FILENO);
    setrlimit(RLIMIT_AS, &(struct rlimit){bytes, bytes}); /* it fails only where the limit is lower already */
    sigemptyset(&signals);
    return sandbox_drop_capabilities() && prctl(PR_SET_DUMPABLE, 0L, 0L, 0L, 0L) == 0 &&
           prctl(PR_SET_PDEATHSIG, (long)SIGKILL, 0L, 0L, 0L) == 0 && signal(SIGPROF, SIG_DFL) != SIG_ERR &&
           sigprocmask(SIG_SETMASK, &signals, NULL) == 0 && setitimer(ITIMER_PROF, &timer, NULL) == 0;
}

bool sandbox_run(const struct sandbox *limits, void (*work)(void *context), void *context)
{
    rlim_t bytes = address_space_after(limits->more_bytes);
    pid_t child = fork();
    int status = -1;

    if (child == 0) {
        if (!confine_self(limits, bytes))
            _exit(EXIT_FAILURE);
        work(context);
        _exit(EXIT_SUCCESS);
    }
    while (child > 0 && waitpid(child, &status, 0) < 0 && errno == EINTR)
        continue;
    return status == 0;
}
