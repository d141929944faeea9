/* SPDX-License-Identifier: MIT */
/* Makes text from outside the exporter safe to put in metrics and logs. */
#pragma once

#include "metrics/buf.h"

/*
 * Appends `text` as valid, printable UTF-8. The kernel cuts a task's name at 15 bytes, perhaps inside a character, and
 * one bad byte fails a whole scrape. Each byte of an invalid sequence, of a control character or of U+FFFD itself is
 * replaced by U+FFFD and two hex digits, so that different names stay different.
 */
void text_put_clean(struct buf *out, const char *text);

/* The same between double quotes, with quotes and backslashes escaped: valid in metrics, JSON and logfmt alike. */
void text_put_quoted(struct buf *out, const char *text);
