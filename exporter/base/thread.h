/* SPDX-License-Identifier: MIT */
/* Starts the exporter's own helper threads. */
#pragma once

#include <pthread.h>

/* Returns 0 or -errno. The thread keeps the name of the process, because /stalls may show it. */
int thread_start(pthread_t *ret, void *(*run)(void *), void *argument);
