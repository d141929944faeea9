/* SPDX-License-Identifier: MIT */
/* A growing byte buffer, for text and for arrays of structs. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include "metrics/wide.h"

#define BUF_MAX (256u << 20)

/* It remembers its first failure and ignores later writes, so a writer checks only once. All zeros is empty. */
struct buf {
    char *data;
    size_t len;
    size_t capacity;
    int error; /* -ENOMEM, or -E2BIG past BUF_MAX */
};

void buf_free(struct buf *buf);
#define AUTO_BUF __attribute__((cleanup(buf_free))) struct buf

bool buf_grow(struct buf *buf, size_t room);

/* Makes `room` bytes writable at data + len. */
static inline bool buf_reserve(struct buf *buf, size_t room)
{
    return buf->capacity - buf->len > room || buf_grow(buf, room);
}

static inline void buf_put(struct buf *buf, const void *data, size_t len)
{
    if (len > 0 && buf_reserve(buf, len)) {
        memcpy(buf->data + buf->len, data, len);
        buf->len += len;
    }
}

static inline void buf_puts(struct buf *buf, const char *text)
{
    buf_put(buf, text, strlen(text));
}

static inline void buf_putc(struct buf *buf, char c)
{
    buf_put(buf, &c, 1);
}

void buf_put_u64(struct buf *buf, uint64_t value);
/* Writes nanoseconds as exact decimal seconds, with no trailing zeros. */
void buf_put_seconds(struct buf *buf, wide_t ns);
void buf_printf(struct buf *buf, const char *format, ...) __attribute__((format(printf, 2, 3)));

/* The contents as a C string, valid until the next write. Empty after a failure. */
const char *buf_string(struct buf *buf);

/* Lines are strings that lie one after another in a buffer, each with its NUL. */
#define FOR_EACH_LINE(line, lines)                                                            \
    for (const char *(line) = (lines)->data; (line) && (line) < (lines)->data + (lines)->len; \
         (line) += strlen(line) + 1)
