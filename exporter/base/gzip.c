/* SPDX-License-Identifier: MIT */
#include "exporter/base/gzip.h"

#include <errno.h>
#include <zlib.h>

#define GZIP_WINDOW_BITS (15 + 16)
#define MEMORY_LEVEL 8

void gzip_in_place(struct buf *buf)
{
    z_stream stream = {.next_in = (Bytef *)buf->data, .avail_in = (uInt)buf->len};
    struct buf packed = {0};

    if (buf->error)
        return;
    /* Higher levels take more than twice the time to save a few percent. */
    int r = deflateInit2(&stream, Z_BEST_SPEED, Z_DEFLATED, GZIP_WINDOW_BITS, MEMORY_LEVEL, Z_DEFAULT_STRATEGY);
    while (r == Z_OK && buf_reserve(&packed, 4096 + buf->len / 16)) {
        stream.next_out = (Bytef *)packed.data + packed.len;
        stream.avail_out = (uInt)(packed.capacity - packed.len - 1);
        r = deflate(&stream, Z_FINISH);
        packed.len = stream.total_out;
    }
    deflateEnd(&stream);
    buf_free(buf);
    *buf = packed;
    if (r != Z_STREAM_END)
        buf->error = -ENOMEM;
}
