/* SPDX-License-Identifier: MIT */
/* What --report prints. */
#pragma once

#include "exporter/summary/summary.h"
#include "metrics/snapshot.h"

/* Both take a summary, and the snapshots from the two ends of its window. */
void report_print(struct buf *out, const struct summary *summary, struct snapshot *later,
                  const struct snapshot *earlier);
/* One line. */
void report_print_json(struct buf *out, const struct summary *summary, struct snapshot *later,
                       const struct snapshot *earlier);
