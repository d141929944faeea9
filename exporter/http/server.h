/* SPDX-License-Identifier: MIT */
/* The HTTP server. It handles TLS, authentication, limits and gzip, and passes each request to one handler. */
#pragma once

#include "exporter/http/listen.h"
#include "exporter/http/message.h"
#include "exporter/http/web/web.h"

struct server;

struct service {
    request_handler *handle;
    /* A scrape can take much memory to answer, so scrapes take turns. No other request waits for them. */
    bool (*is_scrape)(void *context, const char *path);
    void *context;
    uint64_t max_scrapes; /* being answered or waiting their turn; 0 for any number */
};

/* Takes over the sockets and serves them, on one thread per connection. */
int server_start(struct listeners *listeners, struct web *web, const struct service *service, struct server **ret,
                 struct error *error);

/* Call it about once a second, to hold connections to their deadlines. */
void server_sweep(struct server *server);

/* Returns once no handler runs any more. */
void server_stop(struct server *server);
