/* SPDX-License-Identifier: MIT */
/*
 * No signal, not even SIGKILL, ends the wait for a request that a FUSE server has taken, and a process cannot end
 * while one of its threads waits like that. So work on files that may be on FUSE is offloaded to a child process,
 * which the exporter can leave behind.
 *
 * The child shares the exporter's memory and descriptors, and the calling thread sleeps until it has ended. The work
 * can therefore do what that thread could, except start threads or change the process's own limits and privileges.
 */
#pragma once

#include <stdbool.h>

/* Whether a FUSE file system may be mounted anywhere on this host, in any namespace. */
bool offload_is_needed(void);

/* Whether a descriptor may be a regular file on FUSE. This never waits for its server. */
bool offload_is_needed_for(int fd);

/* Runs `work` in a child if that is needed and possible, and otherwise on this thread. Returns its result. */
int offload_run(int (*work)(void *context), void *context);

/* The same, needed or not. It is for work so long that FUSE may be mounted meanwhile. */
int offload_run_always(int (*work)(void *context), void *context);

/* Whether any thread has work in a child now. */
bool offload_is_running(void);
