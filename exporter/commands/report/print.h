/* SPDX-License-Identifier: MIT */
/* The sections of the text that --report prints. */
#pragma once

#include "exporter/base/options.h"
#include "metrics/snapshot.h"

/* Describes what happened between two snapshots. Label values are already printable, so nothing is escaped. */
void report_print(struct buf *out, const struct options *options, struct snapshot *later,
                  const struct snapshot *earlier, uint64_t elapsed_ns);
