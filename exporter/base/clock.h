/* SPDX-License-Identifier: MIT */
/* The clock that user space shares with the BPF programs. */
#pragma once

#include <stdint.h>
#include <time.h>

#define NS_PER_SECOND 1000000000ULL

/* CLOCK_MONOTONIC as the host sees it, even inside a time namespace, so it compares with bpf_ktime_get_ns(). */
uint64_t clock_now_ns(void);

/* What to add to a time of clock_now_ns to get Unix time. It changes when the wall clock is set. */
uint64_t clock_wall_offset_ns(void);

/* A time of clock_now_ns, in the form for waiting on CLOCK_MONOTONIC. */
struct timespec clock_deadline(uint64_t at_ns);
