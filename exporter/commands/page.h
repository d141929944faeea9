/* SPDX-License-Identifier: MIT */
#pragma once

#include "metrics/buf.h"

/* Appends page.html, with its @METRICS@ and @VERSION@ filled in. */
void page_render(struct buf *out, const char *telemetry_path);
