/* SPDX-License-Identifier: MIT */
#include "exporter/commands/ticker.h"

#include <signal.h>
#include <time.h>

#include "exporter/base/clock.h"

static sigset_t stop_signals(void)
{
    sigset_t signals;

    sigemptyset(&signals);
    sigaddset(&signals, SIGTERM);
    sigaddset(&signals, SIGINT);
    return signals;
}

void ticker_block_signals(void)
{
    sigset_t signals = stop_signals();

    sigprocmask(SIG_BLOCK, &signals, NULL);
}

void ticker_start(struct ticker *ticker, uint64_t period_ns)
{
    *ticker = (struct ticker){period_ns, clock_now_ns() + period_ns};
}

bool ticker_wait(struct ticker *ticker)
{
    sigset_t signals = stop_signals();
    uint64_t now_ns = clock_now_ns();

    do {
        uint64_t left_ns = ticker->next_ns > now_ns ? ticker->next_ns - now_ns : 0;
        struct timespec left = {(time_t)(left_ns / NS_PER_SECOND), (long)(left_ns % NS_PER_SECOND)};

        if (sigtimedwait(&signals, NULL, &left) > 0)
            return false;
        now_ns = clock_now_ns();
    } while (now_ns < ticker->next_ns);

    ticker->next_ns += ((now_ns - ticker->next_ns) / ticker->period_ns + 1) * ticker->period_ns;
    return true;
}
