/* SPDX-License-Identifier: MIT */
/* Writes the node's own figures into the history. They are the growth between two snapshots, one tick apart. */
#pragma once

#include "exporter/history/history.h"
#include "metrics/snapshot.h"

/* `now_ns` is the time at which the record will be closed. */
void recorder_put(struct history *history, struct snapshot *later, const struct snapshot *earlier, uint64_t now_ns);
