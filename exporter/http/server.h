/* SPDX-License-Identifier: MIT */
/* The HTTP server. It handles TLS, authentication, limits and gzip, and passes each request to one handler. */
#pragma once

#include "exporter/http/listen.h"
#include "exporter/http/message.h"
#include "exporter/http/web/web.h"

struct server;

/* Takes over the sockets and serves them, calling `handler` on one thread per connection. */
int server_start(struct listeners *listeners, struct web *web, request_handler *handler, void *context,
                 struct server **ret, struct error *error);

/* Call it about once a second, to hold connections to their deadlines. */
void server_sweep(struct server *server);

/* Returns once no handler runs any more. */
void server_stop(struct server *server);
