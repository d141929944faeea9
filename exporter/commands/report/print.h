/* SPDX-License-Identifier: MIT */
#pragma once

#include "exporter/base/options.h"
#include "metrics/snapshot.h"

/* Writes for a person what happened between two snapshots. Label values are printable already. */
void report_print(struct buf *out, const struct options *options, struct snapshot *later,
                  const struct snapshot *earlier, uint64_t elapsed_ns);
