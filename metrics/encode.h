/* SPDX-License-Identifier: MIT */
/* Encodes a snapshot in each of Prometheus' three exposition formats. */
#pragma once

#include "metrics/snapshot.h"

/* Each appends a whole exposition. A failure is left in out->error. */
void encode_text(struct buf *out, const struct snapshot *snapshot);
void encode_openmetrics(struct buf *out, const struct snapshot *snapshot);
void encode_protobuf(struct buf *out, const struct snapshot *snapshot, bool native_histograms);
