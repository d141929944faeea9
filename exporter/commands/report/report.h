/* SPDX-License-Identifier: MIT */
#pragma once

#include "exporter/base/options.h"

/* --report: measures and prints instead of serving. SIGINT and SIGTERM print what there is so far. */
int report_run(const struct options *options, struct error *error);
