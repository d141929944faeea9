/* SPDX-License-Identifier: MIT */
/* Compresses a buffer with zlib. */
#pragma once

#include "metrics/buf.h"

/* Replaces the contents with their gzip form. A failure is left in buf->error. */
void gzip_in_place(struct buf *buf);
