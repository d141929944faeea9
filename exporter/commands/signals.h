/* SPDX-License-Identifier: MIT */
/*
 * One thread takes SIGTERM, SIGINT and SIGHUP, and does nothing that can block. It asks the main thread to stop or to
 * reload, and ends the process itself if stopping takes too long.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum signals_mode {
    SIGNALS_STARTING,  /* there is nothing to finish, so the process ends at once */
    SIGNALS_SERVING,   /* SIGHUP asks for a reload */
    SIGNALS_REPORTING, /* SIGHUP asks to stop */
};

/* Call it first when there is no other thread. Returns 0 or -errno. */
int signals_watch(enum signals_mode mode);
/* Ends the thread. Signals stay pending until signals_watch is called again. */
void signals_hold(void);

/* Returns true at that time, or false as soon as a signal asks to stop. */
bool signals_wait_until(uint64_t until_ns);

/* Ends the process with this status if it is still there in a few seconds, as after SIGTERM. */
void signals_limit_stop(int status);

/* Whether a reload has been asked for since the last call. */
bool signals_take_reload(void);
