/* SPDX-License-Identifier: MIT */
/* Draws a histogram as text, with one bar per octave: a range of durations between two powers of two of a second. */
#pragma once

#include "metrics/buf.h"
#include "metrics/histogram.h"

#define N_OCTAVES 38

/* Starts as zeros. The first octave also counts all shorter samples, and the one at index `top` all longer ones. */
struct octaves {
    uint64_t counts[N_OCTAVES];
    uint64_t count, sum_ns;
    size_t top;
};

void octaves_add(struct octaves *octaves, const struct histogram *histogram);

/* Ends the title line that the caller has begun with the totals, and then draws the bars. */
void octaves_print(struct buf *out, const struct octaves *octaves);
