/* SPDX-License-Identifier: MIT */
#include "exporter/commands/report/report.h"

#include <sys/param.h>

#include "exporter/base/clock.h"
#include "exporter/base/file.h"
#include "exporter/base/util.h"
#include "exporter/commands/diagnosis.h"
#include "exporter/commands/report/output.h"
#include "exporter/commands/report/print.h"
#include "exporter/commands/report/profile.h"
#include "exporter/commands/startup.h"
#include "exporter/commands/ticker.h"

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

/* One report as it is being written. */
struct round {
    struct buf text;
    struct snapshot *later;
    const struct snapshot *earlier;
};

static void write_round(void *context, const struct summary *summary)
{
    struct round *round = context;

    if (summary->situation->options->report_format == REPORT_JSON)
        report_print_json(&round->text, summary, round->later, round->earlier);
    else
        report_print(&round->text, summary, round->later, round->earlier);
}

static int repeat(struct diagnoser *diagnoser, struct error *error)
{
    /* True values, and also the series that have ended, since they may have grown before that. */
    const struct viewer viewer = {.is_scraper = true, .last_ns = UINT64_MAX};
    struct registry *registry = diagnoser->registry;
    AUTO_SNAPSHOT earlier = {.viewer = viewer};
    bool going = true;
    int r = 0;

    registry_collect(registry, ALL_COLLECTORS, NULL, &earlier);
    for (uint64_t number = 0; r == 0 && going && number < registry->options->report_count; number++) {
        struct snapshot later = {.viewer = viewer};
        struct round round = {.later = &later, .earlier = &earlier};
        uint64_t start_ns = registry->history.open_from_ns;

        history_clear(&registry->history);
        going = measure(registry, start_ns);
        registry_tick_now(registry);
        registry_collect(registry, ALL_COLLECTORS, NULL, &later);
        buf_puts(&round.text, number > 0 && registry->options->report_format == REPORT_TEXT ? "\n" : "");
        r = diagnoser_answer(diagnoser, &(struct question){registry->history.open_from_ns - start_ns}, write_round,
                             &round, error);
        snapshot_free(&earlier);
        earlier = later;
        if (r == 0 && (earlier.error || round.text.error))
            r = error_no_memory(error);
        if (r == 0)
            r = report_output(&round.text, "report", error);
        buf_free(&round.text);
    }
    return r;
}

int report_run(const struct options *options, struct error *error)
{
    struct registry *registry = NULL;

    if (options->report_format == REPORT_PPROF && file_is_terminal(STDOUT_FILENO))
        return error_set(error, -EINVAL, "a pprof profile is not text; send the output to a file");

    int r = registry_new(options, &registry, error);
    if (r == 0)
        r = registry_check_started(registry, error);
    if (r == 0)
        r = startup_end(registry, SIGNALS_REPORTING, error);
    if (r == 0) {
        struct diagnoser diagnoser;

        diagnoser_open(&diagnoser, registry);
        r = options->report_format >= REPORT_PPROF ? report_profile(registry, error) : repeat(&diagnoser, error);
        signals_limit_stop(r < 0 ? EXIT_FAILURE : EXIT_SUCCESS);
        diagnoser_close(&diagnoser);
    }
    registry_free(registry);
    return r;
}
