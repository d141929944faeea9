/* SPDX-License-Identifier: MIT */
/* The main thread's periodic timer, which also waits for SIGTERM and SIGINT. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct ticker {
    uint64_t period_ns, next_ns;
};

/* Call before any thread starts. The two signals then stay pending until ticker_wait takes them. */
void ticker_block_signals(void);

void ticker_start(struct ticker *ticker, uint64_t period_ns);

/* Returns true when the next period begins, or false on a signal. Periods that were missed are skipped. */
bool ticker_wait(struct ticker *ticker);
