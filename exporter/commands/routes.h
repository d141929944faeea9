/* SPDX-License-Identifier: MIT */
#pragma once

#include "exporter/http/message.h"

/* Answers one request. `context` is the registry. */
void routes_handle(void *context, const struct request *request, struct response *response);
