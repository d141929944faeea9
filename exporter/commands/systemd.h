/* SPDX-License-Identifier: MIT */
/* systemd's socket activation and readiness notification. Both are simple, and libsystemd would load many libraries. */
#pragma once

#include "exporter/http/listen.h"

/* Takes over the listening sockets that systemd passed in LISTEN_FDS. */
int systemd_take_sockets(struct listeners *listeners, struct error *error);

/*
 * Connects to NOTIFY_SOCKET. Call it before dropping privileges, after which the socket may be out of reach. Returns a
 * descriptor, or -1 if there is no such socket.
 */
int systemd_notify_open(void);

/* `state` is READY=1 or the like. */
void systemd_notify(int fd, const char *state);
