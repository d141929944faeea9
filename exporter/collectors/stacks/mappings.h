/* SPDX-License-Identifier: MIT */
/* Keeps the probe's tables up to date with the processes in a profile. These calls read files, and can block. */
#pragma once

#include "exporter/collectors/stacks/profile.h"

/* Before the program is attached: reads the processes that the profile covers, so that their first stacks are whole. */
void mappings_preload(struct profile *profile, const struct options *options, const struct hierarchy *hierarchy);

/*
 * Reads the processes that the probe has asked for in the map `requests_fd`, and runs the program `rewalk_fd` over
 * each, unless that is negative. Returns whether any has to wait.
 */
bool mappings_follow(struct profile *profile, int requests_fd, int rewalk_fd, uint64_t deadline_ns);

/* After the profile: reads each process that has stacks once more, only to name their frames. */
void mappings_read_last(struct profile *profile, int requests_fd);
