/* SPDX-License-Identifier: MIT */
#include "metrics/proto.h"

#include <endian.h>

enum wire_type {
    WIRE_VARINT = 0,
    WIRE_FIXED64 = 1,
    WIRE_LENGTH = 2,
};

#define VARINT_MAX 10

static size_t write_varint(void *destination, uint64_t value)
{
    uint8_t *bytes = destination;
    size_t len = 0;

    for (; value >= 0x80; value >>= 7)
        bytes[len++] = (uint8_t)(value | 0x80);
    bytes[len++] = (uint8_t)value;
    return len;
}

static void proto_put_varint(struct buf *out, uint64_t value)
{
    if (buf_reserve(out, VARINT_MAX))
        out->len += write_varint(out->data + out->len, value);
}

static void put_tag(struct buf *out, unsigned field, enum wire_type type)
{
    proto_put_varint(out, field << 3 | type);
}

void proto_put_uint(struct buf *out, unsigned field, uint64_t value)
{
    put_tag(out, field, WIRE_VARINT);
    proto_put_varint(out, value);
}

void proto_put_sint(struct buf *out, unsigned field, int64_t value)
{
    proto_put_uint(out, field, value < 0 ? ~((uint64_t)value << 1) : (uint64_t)value << 1);
}

void proto_put_double(struct buf *out, unsigned field, double value)
{
    uint64_t bits;

    memcpy(&bits, &value, sizeof(bits));
    bits = htole64(bits);
    put_tag(out, field, WIRE_FIXED64);
    buf_put(out, &bits, sizeof(bits));
}

void proto_put_string(struct buf *out, unsigned field, const char *text)
{
    size_t len = strlen(text);

    put_tag(out, field, WIRE_LENGTH);
    proto_put_varint(out, len);
    buf_put(out, text, len);
}

size_t proto_begin(struct buf *out, unsigned field)
{
    if (field)
        put_tag(out, field, WIRE_LENGTH);
    buf_putc(out, 0); /* reserves one byte for the length, which is enough for most */
    return out->len;
}

void proto_end(struct buf *out, size_t begin)
{
    uint8_t prefix[VARINT_MAX];
    size_t len = out->len - begin;
    size_t extra = write_varint(prefix, len) - 1;

    if (!buf_reserve(out, extra))
        return;
    if (extra > 0)
        memmove(out->data + begin + extra, out->data + begin, len);
    memcpy(out->data + begin - 1, prefix, extra + 1);
    out->len += extra;
}
