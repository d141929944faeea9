/* SPDX-License-Identifier: MIT */
#pragma once

#include "exporter/base/error.h"
#include "metrics/buf.h"

/* Writes a finished report or profile to standard output. `what` names it in the error. */
int report_output(const struct buf *bytes, const char *what, struct error *error);
