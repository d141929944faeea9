/* SPDX-License-Identifier: MIT */
/* A histogram of durations, and its conversion from fine native buckets to Prometheus' classic ones. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "metrics/wide.h"

/*
 * How a row of counters maps to Prometheus' buckets. Counter 0 holds everything up to 2^floor_log2 seconds. Each later
 * counter's upper bound is 2^(2^-schema) times the one before, and the last counter has no upper bound.
 */
struct histogram_layout {
    int schema;
    int floor_log2;
    size_t n_buckets;
    /* The classic bounds are 2^N seconds, for N from le_first_log2 to le_last_log2 in steps of le_step. */
    int le_first_log2, le_last_log2, le_step;
};

#define HISTOGRAM_LE_MIN_LOG2 (-23)
#define HISTOGRAM_LE_MAX_LOG2 19

struct histogram {
    const struct histogram_layout *layout;
    wide_t sum_ns;
    uint64_t buckets[];
};

/* A classic bucket: the number of samples up to 2^le_log2 seconds. */
struct cumulative {
    int le_log2;
    uint64_t count;
};
#define HISTOGRAM_MAX_CLASSIC (HISTOGRAM_LE_MAX_LOG2 - HISTOGRAM_LE_MIN_LOG2 + 1)

/* Fills `ret` with the classic buckets and returns their number. *ret_count gets the number of all samples. */
size_t histogram_classic(const struct histogram *histogram, struct cumulative ret[HISTOGRAM_MAX_CLASSIC],
                         uint64_t *ret_count);

/* The least N for which a bucket lies wholly at or below 2^N seconds. */
static inline int histogram_octave(const struct histogram_layout *layout, size_t bucket)
{
    return layout->floor_log2 + (int)((bucket + ((size_t)1 << layout->schema) - 1) >> layout->schema);
}

/* 2^log2, exactly. */
double histogram_bound(int log2);
