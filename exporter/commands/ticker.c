/* SPDX-License-Identifier: MIT */
#include "exporter/commands/ticker.h"

#include "exporter/base/clock.h"
#include "exporter/commands/signals.h"

void ticker_start(struct ticker *ticker, uint64_t period_ns)
{
    *ticker = (struct ticker){period_ns, clock_now_ns() + period_ns};
}

bool ticker_wait(struct ticker *ticker)
{
    if (!signals_wait_until(ticker->next_ns))
        return false;
    ticker->next_ns += ((clock_now_ns() - ticker->next_ns) / ticker->period_ns + 1) * ticker->period_ns;
    return true;
}
