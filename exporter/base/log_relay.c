/* SPDX-License-Identifier: MIT */
#include "exporter/base/log_relay.h"

#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <sys/wait.h>

#include "exporter/base/offload.h"
#include "exporter/base/sandbox.h"
#include "exporter/base/util.h"

#define END_POLLS 1000
#define POLL_US 1000

static pid_t relay;
static uint64_t *n_dropped; /* the relay writes it */

static void write_or_count(const char *text, size_t len)
{
    for (size_t i = fwrite(text, 1, len, stderr); i < len; i++)
        __atomic_fetch_add(n_dropped, text[i] == '\n', __ATOMIC_RELAXED);
}

/* It ends with the pipe, and not with a signal, so that it can write the exporter's last lines. */
static void __attribute__((noreturn)) copy_to_stderr(int from)
{
    char text[PIPE_BUF];
    sigset_t signals;

    sigfillset(&signals);
    sigprocmask(SIG_SETMASK, &signals, NULL);
    sandbox_drop_capabilities();
    if (from != STDOUT_FILENO && !offload_is_needed_for(STDOUT_FILENO))
        close(STDOUT_FILENO); /* its reader must not wait for this process */
    for (ssize_t len; (len = read(from, text, sizeof(text))) > 0;)
        write_or_count(text, (size_t)len);
    _exit(EXIT_SUCCESS);
}

/* Replaces the standard streams that are on FUSE. That closes them, so it is offloaded. */
static int replace_streams(void *context)
{
    const int *by_stream = context;

    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
        if (by_stream[fd] >= 0 && offload_is_needed_for(fd))
            dup2(by_stream[fd], fd);
    return 0;
}

void log_relay_start(bool uses_stdout)
{
    AUTO_CLOSE int null = open("/dev/null", O_RDWR | O_CLOEXEC);
    int ends[2] = {-1, -1};

    if (offload_is_needed_for(STDERR_FILENO))
        n_dropped = sandbox_share(sizeof(*n_dropped));
    if (n_dropped && pipe2(ends, O_CLOEXEC) == 0 && (relay = fork()) == 0) {
        close(ends[1]);
        copy_to_stderr(ends[0]);
    }
    offload_run(replace_streams, (int[]){null, uses_stdout ? -1 : null, relay > 0 ? ends[1] : -1});
    close_pointer(&ends[0]);
    close_pointer(&ends[1]);
}

uint64_t log_relay_count_dropped(void)
{
    return n_dropped ? __atomic_load_n(n_dropped, __ATOMIC_RELAXED) : 0;
}

void log_relay_end(void)
{
    if (relay <= 0)
        return;
    close(STDERR_FILENO);
    for (int i = 0; i < END_POLLS && waitpid(relay, NULL, WNOHANG) == 0; i++)
        usleep(POLL_US);
}
