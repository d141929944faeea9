/* SPDX-License-Identifier: MIT */
/*
 * Even closing a file on FUSE waits for its server, so a log there would hold up every child that inherits it. Such a
 * file is therefore left to one child, which copies a pipe into it. To the exporter, a hung mount is then a full pipe.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/*
 * Does nothing unless a standard stream is on FUSE. Call it before there is any other thread or descriptor. Standard
 * input is never used, and is given up. So is standard output, unless `uses_stdout` is set.
 */
void log_relay_start(bool uses_stdout);

/* The lines that the file did not take, as when its disk is full. */
uint64_t log_relay_count_dropped(void);

/* Closes standard error, and waits at most a second for the last lines to reach the file. */
void log_relay_end(void);
