/* SPDX-License-Identifier: MIT */
/* Totals of nanoseconds. 64 bits hold 584 years, which 100,000 threads add up to in two days, so totals have 128. */
#pragma once

#include <stdint.h>

/* Snapshots and buffers align their contents to only 8 bytes. */
typedef __uint128_t wide_t __attribute__((aligned(8)));

/* Brings a total up to date with a 64-bit counter, which may have wrapped once since the last call. */
static inline void wide_follow(wide_t *total, uint64_t reading)
{
    *total += (uint64_t)(reading - (uint64_t)*total);
}
