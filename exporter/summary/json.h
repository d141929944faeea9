/* SPDX-License-Identifier: MIT */
/* Writes JSON members and items. Each puts a comma first, unless it follows an opening bracket. */
#pragma once

#include "metrics/buf.h"

/* Begins a member, or an item of an array where `key` is NULL. The same goes for every `key` below. */
void json_key(struct buf *out, const char *key);

/* NULL is written as an empty string. */
void json_text(struct buf *out, const char *key, const char *text);
void json_number(struct buf *out, const char *key, uint64_t number);
void json_bool(struct buf *out, const char *key, bool value);
void json_share(struct buf *out, const char *key, double share);
void json_seconds(struct buf *out, const char *key, uint64_t us);
/* `bracket` is { or [. The caller writes the closing one. */
void json_open(struct buf *out, const char *key, char bracket);
