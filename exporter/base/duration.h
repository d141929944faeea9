/* SPDX-License-Identifier: MIT */
/* Durations as a person reads them, such as "1.25 ms". */
#pragma once

#include <stdint.h>

/* Returned by value, so that one printf call can take several. */
struct duration_text {
    char text[24];
};

struct duration_text duration_seconds(double seconds);
struct duration_text duration_ns(uint64_t ns);
