/* SPDX-License-Identifier: MIT */
/* The main thread's periodic timer. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct ticker {
    uint64_t period_ns, next_ns;
};

void ticker_start(struct ticker *ticker, uint64_t period_ns);

/* Returns true when the next period begins, or false if a signal asks to stop. Periods that were missed are skipped. */
bool ticker_wait(struct ticker *ticker);
