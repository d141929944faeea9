/* SPDX-License-Identifier: MIT */
#include "exporter/commands/report/report.h"

#include <sys/param.h>

#include "exporter/base/clock.h"
#include "exporter/base/util.h"
#include "exporter/commands/report/print.h"
#include "exporter/commands/startup.h"
#include "exporter/commands/ticker.h"
#include "exporter/registry/registry.h"

#define ERASE_LINE "\r\033[K"

/* Keeps the collectors ticking for one report interval. Returns false if a signal cut the interval short. */
static bool measure(struct registry *registry, uint64_t start_ns)
{
    uint64_t whole_ns = registry->options->report_ns, end_ns = start_ns + whole_ns;
    bool on_terminal = isatty(STDERR_FILENO), going = true;
    struct ticker ticker;

    ticker_start(&ticker, REGISTRY_BEAT_NS);
    for (uint64_t now_ns = start_ns; going && now_ns < end_ns; now_ns = clock_now_ns()) {
        if (on_terminal)
            fprintf(stderr, ERASE_LINE "Measuring, %.0f of %g s. Ctrl-C prints what there is.",
                    (double)(now_ns - start_ns) / 1e9, (double)whole_ns / 1e9);
        ticker.next_ns = MIN(ticker.next_ns, end_ns);
        going = ticker_wait(&ticker);
        if (going && clock_now_ns() < end_ns)
            registry_beat(registry);
    }
    if (on_terminal)
        fputs(ERASE_LINE, stderr);
    return going;
}

static int repeat(struct registry *registry, struct error *error)
{
    /* True values, and also the series that have ended, since they may have grown before that. */
    const struct viewer viewer = {.is_scraper = true, .last_ns = UINT64_MAX};
    AUTO_SNAPSHOT earlier = {.viewer = viewer};
    uint64_t start_ns = clock_now_ns();
    bool going = true;

    registry_collect(registry, ALL_COLLECTORS, NULL, &earlier);
    for (uint64_t round = 0; going && round < registry->options->report_count; round++) {
        struct snapshot later = {.viewer = viewer};
        AUTO_BUF text = {0};

        going = measure(registry, start_ns);
        uint64_t end_ns = clock_now_ns();
        /* Culprits are updated only by the tick, which runs on every second beat. Two beats are sure to include one. */
        registry_beat(registry);
        registry_beat(registry);
        registry_collect(registry, ALL_COLLECTORS, NULL, &later);
        buf_puts(&text, round > 0 ? "\n" : "");
        report_print(&text, registry->options, &later, &earlier, end_ns - start_ns);
        snapshot_free(&earlier);
        earlier = later;
        start_ns = end_ns;

        if (earlier.error || text.error)
            return error_no_memory(error);
        if (fputs(buf_string(&text), stdout) < 0 || fflush(stdout) != 0)
            return error_set(error, -EIO, "cannot write the report: %s", strerror(errno));
    }
    return 0;
}

int report_run(const struct options *options, struct error *error)
{
    struct registry *registry = NULL;

    int r = registry_new(options, &registry, error);
    if (r == 0)
        r = registry_verdict(registry, error);
    if (r == 0)
        r = startup_end(registry, SIGNALS_REPORTING, error);
    if (r == 0) {
        r = repeat(registry, error);
        signals_limit_stop(r < 0 ? EXIT_FAILURE : EXIT_SUCCESS);
    }
    registry_free(registry);
    return r;
}
