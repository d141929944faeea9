/* SPDX-License-Identifier: MIT */
/* The HTTP routes: metrics, the live page, health checks, pause and resume, and the collectors' own pages. */
#pragma once

#include "exporter/http/message.h"

/* Answers one request. `context` is the registry. */
void routes_handle(void *context, const struct request *request, struct response *response);
bool routes_is_scrape(void *context, const char *path);
