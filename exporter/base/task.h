/* SPDX-License-Identifier: MIT */
/* Asks the kernel about a task without reading /proc, which can block, and can hide other users' tasks. */
#pragma once

#include <errno.h>
#include <signal.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/resource.h>

/* getpriority takes any thread's id, and no security module checks or audits it. */
static inline bool task_exists(uint32_t tid)
{
    errno = 0;
    return getpriority(PRIO_PROCESS, tid) != -1 || errno != ESRCH;
}

/* Whether a task is the main thread of its process. Signal 0 sends nothing. */
static inline bool task_is_process(uint32_t tid)
{
    return tgkill((pid_t)tid, (pid_t)tid, 0) == 0 || errno != ESRCH;
}
