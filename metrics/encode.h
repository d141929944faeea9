/* SPDX-License-Identifier: MIT */
/* Encodes a snapshot in each of Prometheus' three exposition formats. */
#pragma once

#include "metrics/snapshot.h"

/* Appends a whole exposition. Each encoder leaves a failure in out->error. */
void encode_protobuf(struct buf *out, const struct snapshot *snapshot, bool native_histograms);

/* A place in one of the two text formats. Start with the snapshot's first family, and no series. */
struct text_position {
    bool is_openmetrics;
    const struct family *family;
    const struct series *series;
    char le[HISTOGRAM_MAX_CLASSIC][40]; /* the text of each bound, made on first use */
};

/* Appends whole series until `out` holds `len` bytes or more. Returns false once it has appended the end. */
bool encode_text(struct buf *out, struct text_position *position, size_t len);
