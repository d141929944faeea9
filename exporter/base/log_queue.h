/* SPDX-License-Identifier: MIT */
/*
 * Standard error can block, as when it is a pipe that nobody reads. So lines wait in a small queue, and one thread
 * writes them. A line that does not fit is dropped and counted.
 */
#pragma once

#include <stddef.h>
#include <stdint.h>

void log_queue_add(const char *line, size_t len);

/* Until this is called, the caller of log_queue_add writes the queue itself, whenever standard error has room. */
int log_queue_start_thread(void);

/* Waits until the queue has been written, but for at most a second. Call it before the program ends. */
void log_queue_flush(void);

uint64_t log_queue_count_dropped(void);
