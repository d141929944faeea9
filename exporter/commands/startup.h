/* SPDX-License-Identifier: MIT */
/* The two ends of the start, for the commands that go on running: the server and --report. */
#pragma once

#include "exporter/commands/signals.h"
#include "exporter/registry/registry.h"

/* From here on, SIGTERM ends the process even if the start is stuck. */
int startup_begin(struct error *error);

/* Drops privileges, and then starts the threads that read sources, write the log and take signals. */
int startup_end(const struct registry *registry, enum signals_mode mode, struct error *error);
