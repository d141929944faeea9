/* SPDX-License-Identifier: MIT */
#include "exporter/http/body.h"

#include <stdlib.h>

#include "exporter/base/gzip.h"

#define BLOCK_BYTES ((size_t)32 << 10)

static ssize_t unpack(void *reader, uint64_t position, char *out, size_t room)
{
    size_t len = gzip_reader_read(reader, out, room);

    return len > 0 ? (ssize_t)len : MHD_CONTENT_READER_END_WITH_ERROR;
}

static void free_reader(void *reader)
{
    gzip_reader_free(reader);
}

struct MHD_Response *body_to_reply(struct buf *body, bool packs, size_t *ret_bytes)
{
    size_t plain_len = body->len;
    struct MHD_Response *reply;

    if (packs)
        gzip_in_place(body);
    *ret_bytes = body->len;
    if (packs) {
        struct gzip_reader *reader = gzip_reader_new(body);

        reply = reader ? MHD_create_response_from_callback(plain_len, BLOCK_BYTES, unpack, reader, free_reader) : NULL;
        if (!reply)
            gzip_reader_free(reader);
        return reply;
    }
    reply = MHD_create_response_from_buffer_with_free_callback(body->len, body->data, free);
    if (!reply)
        buf_free(body);
    return reply;
}
