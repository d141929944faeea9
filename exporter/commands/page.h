/* SPDX-License-Identifier: MIT */
/* The live view that is served at /. Its source, in page/, is compiled in. */
#pragma once

#include "metrics/buf.h"

/* Appends the page, with its @METRICS@ and @VERSION@ filled in. */
void page_render(struct buf *out, const char *telemetry_path);
