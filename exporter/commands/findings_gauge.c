/* SPDX-License-Identifier: MIT */
#include "exporter/commands/findings_gauge.h"

#include <sys/param.h>

#include "exporter/base/clock.h"
#include "exporter/base/util.h"

#define WINDOW_MIN_NS (10 * NS_PER_SECOND)
/* A scraper that comes once a minute gets findings that are a minute old. */
#define AGE_MAX_NS (70 * NS_PER_SECOND)

enum {
    CGROUP,
    CAUSE,
    LEVEL,
    CULPRIT,
    N_LINES
};

static const struct metric metric = {METRIC_GAUGE, "sched_cgroup_finding_info",
                                     "Always 1. A finding of the summary, for the time before the previous scrape.",
                                     .is_from_tick = true};

void findings_gauge_open(struct findings_gauge *gauge, struct registry *registry)
{
    *gauge = (struct findings_gauge){.lock = PTHREAD_MUTEX_INITIALIZER};
    diagnoser_open(&gauge->diagnoser, registry);
}

void findings_gauge_close(struct findings_gauge *gauge)
{
    diagnoser_close(&gauge->diagnoser);
    buf_free(&gauge->lines);
}

static void publish(void *context, const struct summary *summary)
{
    struct findings_gauge *gauge = context;

    pthread_mutex_lock(&gauge->lock);
    gauge->to_ns = summary->situation->window->to_ns;
    buf_free(&gauge->lines);
    for (const struct finding *one = summary->findings; one < summary->findings + summary->n_findings; one++) {
        const char *lines[N_LINES] = {one->verdict.victim->name, finding_cause_names[one->verdict.cause],
                                      level_names[one->verdict.level], one->culprits[0] ?: ""};

        for (size_t i = 0; i < N_LINES; i++)
            buf_put(&gauge->lines, lines[i], strlen(lines[i]) + 1);
    }
    pthread_mutex_unlock(&gauge->lock);
}

void findings_gauge_update(struct findings_gauge *gauge)
{
    uint64_t ticked_ns = gauge->diagnoser.registry->history.open_from_ns;
    struct error error = {0};

    pthread_mutex_lock(&gauge->lock);
    if (gauge->is_wanted && gauge->question.length_ns == 0 && ticked_ns > gauge->to_ns) {
        gauge->question = (struct question){MAX(gauge->interval_ns, WINDOW_MIN_NS), ticked_ns};
        gauge->is_wanted = false;
    }
    pthread_mutex_unlock(&gauge->lock);
    if (gauge->question.length_ns > 0 &&
        diagnoser_try(&gauge->diagnoser, &gauge->question, publish, gauge, &error) != -EINPROGRESS)
        gauge->question.length_ns = 0;
}

/* The labels that all of a cgroup's series share, or NULL if it has none. */
static const struct labels *labels_of(struct snapshot *snapshot, const char *cgroup)
{
    const struct labels *wanted = snapshot_label(snapshot, NULL, "cgroup", cgroup);
    const struct family *family = snapshot_find(snapshot, "sched_cgroup_oncpu_seconds_total");

    for (const struct series *series = family && wanted ? family->first : NULL; series; series = series->next)
        if (streq(series_label(series, "cgroup"), wanted->value))
            return series->labels;
    return NULL;
}

static void add_finding(struct snapshot *snapshot, const char *const lines[N_LINES])
{
    const struct labels *labels = labels_of(snapshot, lines[CGROUP]);

    if (!labels)
        return;
    labels = snapshot_label(snapshot, labels, "cause", lines[CAUSE]);
    labels = snapshot_label(snapshot, labels, "level", lines[LEVEL]);
    snapshot_add(snapshot, &metric, snapshot_label(snapshot, labels, "culprit", lines[CULPRIT]), 1);
}

/* The window is as long as the slowest scraper's interval, so that no scraper misses what happens between its visits.
 */
static void note_interval(struct findings_gauge *gauge, const struct viewer *viewer)
{
    uint64_t interval_ns = MIN(viewer->now_ns - MIN(viewer->last_ns, viewer->now_ns), AGE_MAX_NS);

    if (viewer->last_ns == 0 ||
        (interval_ns < gauge->interval_ns && viewer->now_ns < gauge->interval_at_ns + AGE_MAX_NS))
        return;
    gauge->interval_ns = interval_ns;
    gauge->interval_at_ns = viewer->now_ns;
}

void findings_gauge_collect(struct findings_gauge *gauge, struct snapshot *snapshot)
{
    const char *lines[N_LINES];
    size_t n = 0;

    pthread_mutex_lock(&gauge->lock);
    gauge->is_wanted = true;
    note_interval(gauge, &snapshot->viewer);
    if (clock_now_ns() < gauge->to_ns + AGE_MAX_NS && !gauge->lines.error) {
        FOR_EACH_LINE (line, &gauge->lines) {
            lines[n++ % N_LINES] = line;
            if (n % N_LINES == 0)
                add_finding(snapshot, lines);
        }
    }
    pthread_mutex_unlock(&gauge->lock);
}
