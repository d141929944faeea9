/* SPDX-License-Identifier: MIT */
/* The --report command, which measures and prints instead of serving. */
#pragma once

#include "exporter/base/options.h"

/* SIGINT and SIGTERM end it early, and it then prints what it has measured so far. */
int report_run(const struct options *options, struct error *error);
