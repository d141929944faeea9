/* SPDX-License-Identifier: MIT */
#pragma once

#include "exporter/http/listen.h"

/* The two small protocols of systemd, without its library and all that this would load. */

/* Takes over the sockets that it passed. */
int systemd_take_sockets(struct listeners *listeners, struct error *error);

/* Connects while that still takes no permission. Returns a descriptor, or -1 where nobody asked to be told. */
int systemd_notify_open(void);

/* `state` is READY=1 or the like. */
void systemd_notify(int fd, const char *state);
