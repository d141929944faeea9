/* SPDX-License-Identifier: MIT */
#include "exporter/base/offload.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "exporter/base/util.h"

/* Each FUSE mount registers a backing device, named "0:MINOR" or "MAJOR:MINOR-fuseblk". So does each NFS mount. */
#define DEVICES "/sys/class/bdi"

/* The child goes on down the caller's stack, this far below the caller, which only waits. */
#define STACK_GAP_BYTES (32 << 10)

struct job {
    int (*work)(void *context);
    void *context;
    pid_t parent;
    int result;
};

static unsigned n_running;
static _Thread_local bool is_offloaded; /* the child shares its caller's thread-local variables too */

/* glibc's other name for clone. ThreadSanitizer takes each call of the usual one for a fork. */
int clone_directly(int (*run)(void *), void *stack, int flags, void *argument, ...) __asm__("__clone");

bool offload_is_needed(void)
{
    DIR *devices = opendir(DEVICES);
    bool has_fuse = false;

    if (!devices)
        return true;
    for (const struct dirent *entry; !has_fuse && (entry = readdir(devices));)
        has_fuse = skip_prefix(entry->d_name, "0:") || has_suffix(entry->d_name, "-fuseblk");
    closedir(devices);
    return has_fuse;
}

bool offload_is_needed_for(int fd)
{
    struct statx status;
    char path[64];

    if (statx(fd, "", AT_EMPTY_PATH | AT_STATX_DONT_SYNC, STATX_TYPE, &status) < 0)
        return errno == EACCES; /* as from another user's FUSE mount */
    snprintf(path, sizeof(path), DEVICES "/%u:%u%s", status.stx_dev_major, status.stx_dev_minor,
             status.stx_dev_major ? "-fuseblk" : "");
    return S_ISREG(status.stx_mode) && access(path, F_OK) == 0;
}

static int run_job(void *argument)
{
    struct job *job = argument;

    prctl(PR_SET_PDEATHSIG, (long)SIGKILL, 0L, 0L, 0L);
    if (getppid() == job->parent)
        job->result = job->work(job->context);
    return EXIT_SUCCESS;
}

/*
 * Returns the child's wait status, or -1 if there could be no child. Until that has ended, the thread-local variables
 * are the child's, so neither a sanitizer nor glibc's waitpid may touch them. CLONE_VFORK would ensure that too, but
 * its wait counts towards the host's load average.
 */
static __attribute__((noinline, no_sanitize("thread"))) int run_child(struct job *job)
{
    char *stack = (char *)__builtin_frame_address(0) - STACK_GAP_BYTES;
    long child = clone_directly(run_job, stack - (uintptr_t)stack % 16, CLONE_VM | CLONE_FILES | CLONE_FS, job);
    int status = -1;

    while (child > 0 && syscall(SYS_wait4, child, &status, __WCLONE, NULL) != child)
        continue;
    return status;
}

int offload_run_always(int (*work)(void *context), void *context)
{
    struct job job = {work, context, getpid()};
    int status = -1;

    if (!is_offloaded) {
        is_offloaded = true;
        __atomic_fetch_add(&n_running, 1, __ATOMIC_RELAXED);
        status = run_child(&job);
        __atomic_fetch_sub(&n_running, 1, __ATOMIC_RELAXED);
        is_offloaded = false;
    }
    if (status == -1)
        return work(context);
    if (status != 0) {
        /* It may have died with a lock held, so the exporter ends in the same way, as it would with a thread. */
        if (WIFSIGNALED(status))
            raise(WTERMSIG(status));
        _exit(WIFEXITED(status) ? WEXITSTATUS(status) : EXIT_FAILURE);
    }
    return job.result;
}

int offload_run(int (*work)(void *context), void *context)
{
    return !is_offloaded && offload_is_needed() ? offload_run_always(work, context) : work(context);
}

bool offload_is_running(void)
{
    return __atomic_load_n(&n_running, __ATOMIC_RELAXED) > 0;
}
