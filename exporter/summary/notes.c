/* SPDX-License-Identifier: MIT */
#include "exporter/summary/notes.h"

#include <sys/param.h>

#include "exporter/base/clock.h"
#include "exporter/base/util.h"
#include "exporter/summary/lookup.h"
#include "exporter/summary/verdicts.h"
#include "exporter/summary/wording.h"

/* The shares at which SchedSamplesDropped and SchedSoftirqStorm fire. */
#define NOTABLE_DROP_SHARE 0.05
#define STORM_SHARE 0.5

static void add_note(struct summary *summary, const char *text)
{
    buf_put(&summary->notes, text, strlen(text) + 1);
}

static void note_filters(struct summary *summary)
{
    const struct options *options = summary->situation->options;
    const struct {
        const char *flag;
        size_t n;
    } filters[] = {{"pid", options->filter_pids.n},
                   {"tid", options->filter_tids.n},
                   {"cpu", options->filter_cpus.n},
                   {"cgroup", options->filter_cgroups.n}};
    size_t n = 0, index = 0;

    for (size_t i = 0; i < ARRAY_SIZE(filters); i++)
        n += filters[i].n > 0;
    if (n == 0)
        return;
    buf_puts(&summary->notes, "Only what matches ");
    for (size_t i = 0; i < ARRAY_SIZE(filters); i++)
        if (filters[i].n > 0)
            buf_printf(&summary->notes, "%s--filter.%s", wording_separator(index++, n), filters[i].flag);
    add_note(summary, " is measured. The rest of the node may be busy.");
}

double notes_paused_share(const struct window *window)
{
    return share_of(window_get(window, SUBJECT_NODE, NODE_NAME)->figures.total_us * NS_PER_US,
                    window->to_ns - window->from_ns);
}

/* The objective's alerts name no victim, and slow wakeups can be spread so thinly that no cgroup has a finding. */
static void note_missed_objective(struct summary *summary)
{
    const struct window *window = summary->situation->window;
    double share = verdicts_objective_miss_share(window);
    const struct activity *most = NULL;

    if (share == 0)
        return;
    FOR_EACH_ACTIVITY (one, window, SUBJECT_CGROUP)
        if (one->figures.slow_wakeups_us > (most ? most->figures.slow_wakeups_us : 0))
            most = one;
    buf_printf(&summary->notes, "%.1f%% of wakeups waited over 1 ms, which misses the latency objective.", 100 * share);
    if (most) {
        buf_printf(&summary->notes, " The largest loss in those waits was %s, in ",
                   duration_us(most->figures.slow_wakeups_us).text);
        wording_put_culprit(&summary->notes, most, NULL);
        buf_putc(&summary->notes, '.');
    }
    add_note(summary, "");
}

/* A storm on a CPU that runs no service gives no finding. */
static void note_softirq_storm(struct summary *summary)
{
    const struct window *window = summary->situation->window;
    const struct activity *cpu = window_longest(window, SUBJECT_SOFTIRQ_CPU);
    double share = cpu ? share_of(cpu->figures.total_us, (window->to_ns - window->from_ns) / NS_PER_US) : 0;

    if (!cpu || share <= STORM_SHARE)
        return;
    buf_printf(&summary->notes, "Softirqs took %.0f%% of CPU %s", 100 * share, cpu->name);
    add_note(summary, ", but no cgroup lost enough to them for a finding.");
}

void notes_add(struct summary *summary)
{
    const struct situation *situation = summary->situation;
    const struct window *window = situation->window;
    uint64_t n_dropped = 0, n_switches = window_get(window, SUBJECT_NODE, NODE_NAME)->figures.count;

    note_filters(summary);
    if (notes_paused_share(window) > 0) {
        buf_printf(&summary->notes, "Measuring was paused for about %.0f%%", 100 * notes_paused_share(window));
        add_note(summary, " of this time.");
    }
    if (situation->lacks_settings)
        add_note(summary, "The cgroups' settings could not be read, so the cures assume the defaults.");
    if (!situation->has_cgroups && situation->state < STATE_OFF)
        add_note(summary,
                 "No cgroup is measured, so there are no causes or culprits: --cgroup.max is 0, or the exporter "
                 "sees no cgroup tree.");
    if (situation->asked_ns > window->to_ns - window->from_ns + 2 * NS_PER_SECOND &&
        situation->asked_ns / 4 * 3 > window->to_ns - window->from_ns) {
        buf_printf(&summary->notes, "The history has only %.0f s", window_seconds(window));
        add_note(summary, " of the time that was asked for.");
    }
    FOR_EACH_ACTIVITY (one, window, SUBJECT_DROPS)
        n_dropped += has_suffix(one->name, "names_full") ? 0 : one->figures.count;
    if ((double)n_dropped > 10 * MAX(window_seconds(window), 1) &&
        share_of(n_dropped, n_dropped + n_switches) > NOTABLE_DROP_SHARE) {
        buf_printf(&summary->notes, "About %.0f%% of the samples were lost",
                   100 * share_of(n_dropped, n_dropped + n_switches));
        add_note(summary, ", so these figures are too low.");
    }
    if (window_get(window, SUBJECT_CGROUP, "other")->figures.oncpu_us > 0 &&
        activity_lost_us(window_get(window, SUBJECT_CGROUP, "other")) >
            (window->to_ns - window->from_ns) / NS_PER_US / 20)
        add_note(summary, "Cgroups without a name waited too, and cannot be told apart. Raise --cgroup.max.");
    if (summary->n_findings == 0 && !situation->only) {
        note_missed_objective(summary);
        note_softirq_storm(summary);
    }
}
