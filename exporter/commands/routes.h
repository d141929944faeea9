/* SPDX-License-Identifier: MIT */
/* The HTTP routes: metrics, the live page, the summary, health checks, pause and resume, and the collectors' own pages.
 */
#pragma once

#include "exporter/http/message.h"

/* Answers one request. `context` is a struct diagnoser, which leads to the registry. */
void routes_handle(void *context, const struct request *request, struct response *response);
bool routes_is_scrape(void *context, const char *path);
