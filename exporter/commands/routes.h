/* SPDX-License-Identifier: MIT */
/* The HTTP routes: metrics, the live page, the summary, health checks, pause and resume, and the collectors' own pages.
 */
#pragma once

#include "exporter/commands/findings_gauge.h"
#include "exporter/http/message.h"

/* What the routes answer from. */
struct routes {
    struct registry *registry;
    struct diagnoser diagnoser;
    struct findings_gauge findings;
};

/* Answers one request. `context` is a struct routes. */
void routes_handle(void *context, const struct request *request, struct response *response);
bool routes_is_scrape(void *context, const char *path);
