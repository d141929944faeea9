/* SPDX-License-Identifier: MIT */
/* The default command, which serves metrics over HTTP. */
#pragma once

#include "exporter/base/options.h"
#include "exporter/http/web/web.h"

/* Starts, serves until SIGTERM or SIGINT, and stops. It fails only while starting. */
int serve_run(const struct options *options, struct web *web, struct error *error);
