/* SPDX-License-Identifier: MIT */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* The main thread's beat, which SIGTERM and SIGINT end. */
struct ticker {
    uint64_t period_ns, next_ns;
};

/* Call before any thread starts: the signals then wait for ticker_wait. */
void ticker_block_signals(void);

void ticker_start(struct ticker *ticker, uint64_t period_ns);

/* Returns true at the next beat, or false on a signal. Missed beats are not made up for. */
bool ticker_wait(struct ticker *ticker);
