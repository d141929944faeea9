/* SPDX-License-Identifier: MIT */
#pragma once

#include "exporter/loader/object.h"
#include "metrics/snapshot.h"

/* Brings the losses that the programs and the kernel have counted into `health`. */
void probes_count_losses(const struct probes *probes, struct health *health);

/* Adds what the kernel has counted for each program while --bpf.stats held its statistics on. */
void probes_collect_stats(const struct probes *probes, struct snapshot *snapshot);
