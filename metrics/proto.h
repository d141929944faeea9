/* SPDX-License-Identifier: MIT */
/* Writes the protobuf wire format, as far as Prometheus and pprof need it. */
#pragma once

#include "metrics/buf.h"

void proto_put_uint(struct buf *out, unsigned field, uint64_t value);
void proto_put_sint(struct buf *out, unsigned field, int64_t value);
void proto_put_double(struct buf *out, unsigned field, double value);
void proto_put_string(struct buf *out, unsigned field, const char *text);

/* All that is written between these two calls becomes one length-prefixed field. Field 0 omits the tag. */
size_t proto_begin(struct buf *out, unsigned field);
void proto_end(struct buf *out, size_t begin);
