/* SPDX-License-Identifier: MIT */
#include "metrics/buf.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

void buf_free(struct buf *buf)
{
    free(buf->data);
    *buf = (struct buf){0};
}

static bool fail(struct buf *buf, int error)
{
    buf->error = error;
    buf->capacity = buf->len; /* every later write now goes through buf_grow, which sees the error */
    return false;
}

bool buf_grow(struct buf *buf, size_t room)
{
    if (buf->error)
        return false;
    if (room >= BUF_MAX - buf->len)
        return fail(buf, -E2BIG);

    size_t capacity = 256;
    while (capacity <= buf->len + room)
        capacity *= 2;
    char *data = realloc(buf->data, capacity);
    if (!data)
        return fail(buf, -ENOMEM);
    buf->data = data;
    buf->capacity = capacity;
    return true;
}

void buf_put_u64(struct buf *buf, uint64_t value)
{
    size_t digits = 1;

    for (uint64_t rest = value; rest >= 10; rest /= 10)
        digits++;
    if (!buf_reserve(buf, digits))
        return;
    buf->len += digits;
    for (char *at = buf->data + buf->len; digits > 0; digits--, value /= 10)
        *--at = (char)('0' + value % 10);
}

void buf_put_seconds(struct buf *buf, wide_t ns)
{
    uint64_t seconds = (uint64_t)(ns / 1000000000);
    uint32_t fraction = (uint32_t)((uint64_t)ns - seconds * 1000000000);
    char text[10] = ".";
    size_t len = sizeof(text);

    buf_put_u64(buf, seconds);
    if (fraction == 0)
        return;
    for (size_t i = len - 1; i > 0; i--, fraction /= 10)
        text[i] = (char)('0' + fraction % 10);
    while (text[len - 1] == '0')
        len--;
    buf_put(buf, text, len);
}

void buf_printf(struct buf *buf, const char *format, ...)
{
    va_list args;

    va_start(args, format);
    int len = vsnprintf(NULL, 0, format, args);
    va_end(args);
    if (len < 0 || !buf_reserve(buf, (size_t)len))
        return;

    va_start(args, format);
    vsnprintf(buf->data + buf->len, (size_t)len + 1, format, args);
    va_end(args);
    buf->len += (size_t)len;
}

const char *buf_string(struct buf *buf)
{
    if (!buf_reserve(buf, 0))
        return "";
    buf->data[buf->len] = '\0';
    return buf->data;
}
