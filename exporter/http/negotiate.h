/* SPDX-License-Identifier: MIT */
/* Chooses a response's format and compression from the Accept and Accept-Encoding headers. */
#pragma once

#include <stdbool.h>

enum format {
    FORMAT_TEXT,
    FORMAT_OPENMETRICS,
    FORMAT_PROTOBUF,
    N_FORMATS,
};

/* Returns the format with the highest weight, or the first listed on a tie. Text is the default if none matches. */
enum format negotiate_format(const char *accept);
const char *format_content_type(enum format format);

bool negotiate_gzip(const char *accept_encoding);
