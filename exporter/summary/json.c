/* SPDX-License-Identifier: MIT */
#include "exporter/summary/json.h"

#include "exporter/history/activity.h"
#include "metrics/text.h"

void json_key(struct buf *out, const char *key)
{
    if (out->len > 0 && out->data[out->len - 1] != '{' && out->data[out->len - 1] != '[')
        buf_putc(out, ',');
    if (!key)
        return;
    text_put_quoted(out, key);
    buf_putc(out, ':');
}

void json_text(struct buf *out, const char *key, const char *text)
{
    json_key(out, key);
    text_put_quoted(out, text ?: "");
}

void json_number(struct buf *out, const char *key, uint64_t number)
{
    json_key(out, key);
    buf_put_u64(out, number);
}

void json_bool(struct buf *out, const char *key, bool value)
{
    json_key(out, key);
    buf_puts(out, value ? "true" : "false");
}

void json_share(struct buf *out, const char *key, double share)
{
    json_key(out, key);
    buf_printf(out, "%.4g", share);
}

void json_seconds(struct buf *out, const char *key, uint64_t us)
{
    json_key(out, key);
    buf_put_seconds(out, (wide_t)us * NS_PER_US);
}

void json_open(struct buf *out, const char *key, char bracket)
{
    json_key(out, key);
    buf_putc(out, bracket);
}
