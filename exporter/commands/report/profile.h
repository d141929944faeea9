/* SPDX-License-Identifier: MIT */
/* --report.format=pprof and folded: takes an off-CPU profile as the route does, and writes it to standard output. */
#pragma once

#include "exporter/registry/registry.h"

/* A signal ends it early, and it then writes what it has. */
int report_profile(struct registry *registry, struct error *error);
