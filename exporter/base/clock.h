/* SPDX-License-Identifier: MIT */
#pragma once

#include <stdint.h>

#define NS_PER_SECOND 1000000000ULL

/* The probes' clock: CLOCK_MONOTONIC as the host sees it, also from inside a time namespace. */
uint64_t clock_now_ns(void);
