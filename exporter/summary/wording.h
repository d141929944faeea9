/* SPDX-License-Identifier: MIT */
/* The phrases that findings share. */
#pragma once

#include "exporter/base/duration.h"
#include "exporter/summary/cure.h"

/* Begins the headline with the victim and `what`, and the text with "VICTIM lost N% of its runnable time". */
void wording_begin(struct finding *finding, const char *what);

/* The name of its busiest thread, or else of its main process. NULL if neither is known. */
const char *wording_command(const struct activity *cgroup);

/* "build.service (cc1plus)". `command` may be NULL. */
void wording_put_culprit(struct buf *out, const struct activity *cgroup, const char *command);

/* What goes before item `index` of `n` in "a, b and c". */
const char *wording_separator(size_t index, size_t n);

static inline struct duration_text duration_us(uint64_t us)
{
    return duration_seconds((double)us / US_PER_SECOND);
}
