/* SPDX-License-Identifier: MIT */
#include <sys/param.h>

#include "config.h"
#include "exporter/base/clock.h"
#include "exporter/base/util.h"
#include "exporter/summary/cure.h"
#include "exporter/summary/json.h"
#include "exporter/summary/render.h"
#include "exporter/summary/verdicts.h"
#include "metrics/histogram.h"

#define STALLS_SHOWN 20

void render_unix_time(struct buf *out, uint64_t ns)
{
    buf_put_seconds(out, ns - ns % 1000000);
}

static void put_date(struct buf *out, const char *key, uint64_t unix_ns)
{
    time_t seconds = (time_t)((unix_ns + NS_PER_SECOND / 2) / NS_PER_SECOND);
    char text[32] = "";
    struct tm date;

    if (gmtime_r(&seconds, &date))
        strftime(text, sizeof(text), "%Y-%m-%dT%H:%M:%SZ", &date);
    json_text(out, key, text);
}

static void put_lines(struct buf *out, const char *key, const struct buf *lines)
{
    json_open(out, key, '[');
    FOR_EACH_LINE (line, lines)
        json_text(out, NULL, line);
    buf_putc(out, ']');
}

static void put_ids(struct buf *out, const char *key, const struct id_list *list)
{
    json_open(out, key, '[');
    for (size_t i = 0; i < list->n; i++)
        json_number(out, NULL, list->ids[i]);
    buf_putc(out, ']');
}

static void put_filters(struct buf *out, const struct options *options)
{
    json_open(out, "filters", '{');
    put_ids(out, "pid", &options->filter_pids);
    put_ids(out, "tid", &options->filter_tids);
    put_ids(out, "cpu", &options->filter_cpus);
    json_open(out, "cgroup", '[');
    for (size_t i = 0; i < options->filter_cgroups.n; i++)
        json_text(out, NULL, options->filter_cgroups.items[i]);
    buf_puts(out, "]}");
}

static void put_cure(struct buf *out, const struct cure *cure)
{
    AUTO_BUF text = {0};

    FOR_EACH_LINE (command, &cure->commands)
        buf_printf(&text, "%s%s", text.len > 0 ? " && " : "", command);
    /* An interactive zsh has no comments, and there the command ":" swallows the advice. */
    buf_printf(&text, "%s%s", text.len > 0 ? " && : # " : "", cure->advice.data);
    json_open(out, "cure", '{');
    json_text(out, "action", cure->action);
    put_lines(out, "cgroups", &cure->cgroups);
    json_text(out, "advice", cure->advice.data);
    put_lines(out, "commands", &cure->commands);
    json_text(out, "text", buf_string(&text));
    buf_putc(out, '}');
    out->error = out->error ?: text.error;
}

static void put_finding(struct buf *out, const struct finding *finding)
{
    const struct verdict *verdict = &finding->verdict;

    json_open(out, NULL, '{');
    json_text(out, "cgroup", verdict->victim->subject == SUBJECT_CGROUP ? verdict->victim->name : "");
    json_text(out, "path", verdict->victim->path);
    json_text(out, "level", level_names[verdict->level]);
    json_text(out, "cause", finding_cause_names[verdict->cause]);
    json_seconds(out, "lost_seconds", verdict->lost_us);
    json_share(out, "lost_share", verdict->share);
    json_open(out, "culprits", '[');
    for (size_t i = 0; i < FINDING_CULPRITS_MAX && finding->culprits[i]; i++)
        json_text(out, NULL, finding->culprits[i]);
    buf_putc(out, ']');
    json_text(out, "text", finding->text.data);
    put_cure(out, &finding->cure);
    buf_putc(out, '}');
}

/* No sample is longer than the sum of all. `longest_us` counts only if it can be in that bucket, as it may be unknown.
 */
static double estimate_quantile(const struct activity *activity, double quantile, uint64_t total_us,
                                uint64_t longest_us)
{
    double rank = quantile * (double)activity_count(activity);
    int bucket = 0;

    for (; bucket + 1 < ACTIVITY_BUCKETS && (double)activity->buckets[bucket] < rank; bucket++)
        rank -= (double)activity->buckets[bucket];

    double upper = histogram_bound(ACTIVITY_FLOOR_LOG2 + bucket), lower = bucket > 0 ? upper / 2 : 0;
    double longest = (double)longest_us / US_PER_SECOND, total = (double)total_us / US_PER_SECOND;
    double estimate = lower + (upper - lower) * rank / (double)MAX(activity->buckets[bucket], 1);
    estimate = longest >= lower && longest_us > 0 ? MIN(estimate, longest) : estimate;
    return total >= lower && total_us > 0 ? MIN(estimate, total) : estimate;
}

/* Leaves the object open. */
static void open_distribution(struct buf *out, const char *key, const char *name, const struct activity *activity,
                              uint64_t total_us, uint64_t longest_us)
{
    static const struct {
        const char *name;
        double share;
    } quantiles[] = {{"p50", 0.5}, {"p90", 0.9}, {"p99", 0.99}, {"p999", 0.999}};
    uint64_t count = activity_count(activity);

    json_open(out, key, '{');
    json_text(out, "name", name);
    json_number(out, "count", count);
    json_seconds(out, "seconds", total_us);
    json_share(out, "slow_share", share_of(activity_count_above(activity, SLOW_LOG2), count));
    for (size_t i = 0; i < ARRAY_SIZE(quantiles); i++) {
        json_key(out, quantiles[i].name);
        if (count > 0)
            buf_put_seconds(out,
                            (uint64_t)(1e9 * estimate_quantile(activity, quantiles[i].share, total_us, longest_us)));
        else
            buf_puts(out, "null");
    }
}

static uint64_t find_longest_us(const struct window *window)
{
    uint64_t longest_us = 0;

    for (size_t i = 0; i < window->n; i++)
        longest_us = MAX(longest_us, window->activities[i].longest_us);
    return longest_us;
}

static void put_waits(struct buf *out, const struct window *window)
{
    static const char *const kinds[] = {"all", "wakeup", "preempted", "low_priority", "throttled"};
    struct activity all = *window_get(window, SUBJECT_WAITS, "wakeup");
    uint64_t longest_us = find_longest_us(window);

    activity_add(&all, window_get(window, SUBJECT_WAITS, "preempted"));
    json_open(out, "waits", '[');
    for (size_t i = 0; i < ARRAY_SIZE(kinds); i++) {
        const struct activity *one = i == 0 ? &all : window_get(window, SUBJECT_WAITS, kinds[i]);

        open_distribution(out, NULL, kinds[i], one, one->figures.total_us, i <= 2 ? longest_us : 0);
        buf_putc(out, '}');
    }
    buf_putc(out, ']');
    json_seconds(out, "longest_wait_seconds", longest_us);
    json_seconds(out, "oldest_wait_seconds", window_get(window, SUBJECT_NODE, NODE_NAME)->oldest_us);
}

static void put_subject(struct buf *out, const char *key, const struct window *window, enum subject subject)
{
    json_open(out, key, '[');
    FOR_EACH_ACTIVITY (one, window, subject) {
        if (subject == SUBJECT_HITS || subject == SUBJECT_DROPS) {
            json_open(out, NULL, '{');
            json_text(out, "name", one->name);
            json_number(out, "count", one->figures.count);
        } else {
            open_distribution(out, NULL, one->name, one, one->figures.total_us, 0);
        }
        if (subject == SUBJECT_FUNCTION)
            json_seconds(out, "oldest_call_seconds", one->oldest_us);
        buf_putc(out, '}');
    }
    buf_putc(out, ']');
}

/* Gives shares of `whole_us`, or seconds if that is 0. */
static void put_tallies(struct buf *out, const char *key, const struct tally *list, size_t n, uint64_t whole_us)
{
    json_open(out, key, '[');
    for (size_t i = 0; i < n && list[i].name; i++) {
        json_open(out, NULL, '{');
        json_text(out, "name", list[i].name);
        if (whole_us > 0)
            json_share(out, "share", share_of(list[i].us, whole_us));
        else
            json_seconds(out, "seconds", list[i].us);
        buf_putc(out, '}');
    }
    buf_putc(out, ']');
}

static void put_cgroup(struct buf *out, const struct activity *cgroup)
{
    const struct figures *figures = &cgroup->figures;
    AUTO_BUF title = {0};

    title_put(&title, cgroup);
    json_open(out, NULL, '{');
    json_text(out, "cgroup", cgroup->name);
    json_text(out, "path", cgroup->path);
    json_text(out, "command", cgroup->command);
    json_text(out, "alias", cgroup->alias);
    json_text(out, "title", buf_string(&title));
    json_seconds(out, "oncpu_seconds", figures->oncpu_us);
    json_seconds(out, "wait_seconds", activity_waited_us(cgroup));
    json_seconds(out, "throttled_seconds", figures->throttled_us);
    json_share(out, "lost_share", share_of(activity_lost_us(cgroup), activity_runnable_us(cgroup)));
    json_open(out, "causes", '{');
    for (size_t cause = 0; cause < ACTIVITY_CAUSES; cause++)
        json_seconds(out, activity_cause_names[cause], figures->cause_us[cause]);
    buf_putc(out, '}');
    json_open(out, "interrupted", '{');
    json_seconds(out, "interrupt", figures->interrupted_us);
    json_seconds(out, "steal", figures->stolen_us);
    buf_putc(out, '}');
    json_open(out, "blocked", '{');
    json_seconds(out, "iowait", figures->iowait_us);
    json_seconds(out, "uninterruptible", figures->uninterruptible_us);
    buf_putc(out, '}');
    put_tallies(out, "culprits", TALLIES(cgroup->culprits), 0);
    put_tallies(out, "kernel_threads", TALLIES(cgroup->kernel_threads), 0);
    put_tallies(out, "threads", TALLIES(cgroup->threads), MAX(figures->sampled_us, 1));
    json_seconds(out, "longest_wait_seconds", cgroup->longest_us);
    json_seconds(out, "oldest_wait_seconds", cgroup->oldest_us);
    open_distribution(out, "waits", "all", cgroup, activity_waited_us(cgroup) + figures->low_priority_us,
                      cgroup->longest_us);
    buf_puts(out, "}}");
}

static void put_cgroups(struct buf *out, const struct situation *situation)
{
    AUTO_BUF ranked = {0};
    size_t n = render_rank_cgroups(situation->window, activity_lost_us, &ranked);
    const struct activity **cgroups = (const struct activity **)ranked.data;

    json_open(out, "cgroups", '[');
    for (size_t i = 0; i < n; i++)
        if (!situation->only || situation->only == cgroups[i])
            put_cgroup(out, cgroups[i]);
    buf_putc(out, ']');
    put_lines(out, "idle_cgroups", situation->idle_cgroups ?: &(struct buf){0});
    out->error = out->error ?: ranked.error;
}

static void put_task(struct buf *out, const char *key, const struct example_task *task)
{
    json_key(out, key);
    buf_puts(out, task->tid != 0 ? "{" : "null");
    if (task->tid == 0)
        return;
    json_text(out, "comm", task->comm);
    json_number(out, "pid", task->pid);
    json_number(out, "tid", task->tid);
    json_text(out, "cgroup", task->cgroup);
    json_bool(out, "is_realtime", task->is_realtime);
    buf_putc(out, '}');
}

static int ongoing_and_longest_first(const void *a, const void *b)
{
    const struct example_stall *one = *(const struct example_stall *const *)a,
                               *other = *(const struct example_stall *const *)b;

    return (int)other->is_ongoing - (int)one->is_ongoing
               ?: (one->wait_us < other->wait_us) - (one->wait_us > other->wait_us);
}

static void put_stalls(struct buf *out, const struct situation *situation)
{
    const struct window *window = situation->window;
    AUTO_BUF list = {0};

    for (size_t i = 0; i < window->n; i++)
        for (const struct example_stall *one = window->activities[i].examples;
             one < window->activities[i].examples + N_EXAMPLES; one++)
            if (one->wait_us > 0 && (!situation->only || situation->only == &window->activities[i]))
                buf_put(&list, &one, sizeof(struct example_stall *));

    const struct example_stall **stalls = (const struct example_stall **)list.data;
    size_t n = list.len / sizeof(struct example_stall *);
    if (n > 0)
        qsort(stalls, n, sizeof(struct example_stall *), ongoing_and_longest_first);
    json_open(out, "stalls", '[');
    for (size_t i = 0; i < MIN(n, STALLS_SHOWN); i++) {
        json_open(out, NULL, '{');
        json_seconds(out, "wait_seconds", stalls[i]->wait_us);
        json_key(out, "at_unix");
        render_unix_time(out, stalls[i]->at_ns + situation->wall_offset_ns);
        json_bool(out, "is_ongoing", stalls[i]->is_ongoing);
        json_number(out, "cpu", stalls[i]->cpu);
        put_task(out, "task", &stalls[i]->task);
        json_text(out, "held_by", held_by_names[stalls[i]->held_by]);
        json_seconds(out, "held_seconds", stalls[i]->held_us);
        put_task(out, "ran", &stalls[i]->holder);
        buf_putc(out, '}');
    }
    buf_putc(out, ']');
    out->error = out->error ?: list.error;
}

void render_json_members(struct buf *out, const struct summary *summary)
{
    static const char *const state_names[] = {[STATE_MEASURING] = "measuring",
                                              [STATE_PAUSED] = "paused",
                                              [STATE_STALE] = "stale",
                                              [STATE_OFF] = "off",
                                              [STATE_DOWN] = "down"};
    const struct situation *situation = summary->situation;
    const struct window *window = situation->window;

    json_text(out, "host", situation->host);
    json_text(out, "version", VERSION);
    put_date(out, "from", window->from_ns + situation->wall_offset_ns);
    put_date(out, "to", window->to_ns + situation->wall_offset_ns);
    json_key(out, "to_unix");
    render_unix_time(out, window->to_ns + situation->wall_offset_ns);
    json_seconds(out, "seconds", (window->to_ns - window->from_ns) / NS_PER_US);
    json_text(out, "state", state_names[situation->state]);
    json_text(out, "level", level_names[summary->level]);
    json_text(out, "headline", summary->headline);
    json_open(out, "findings", '[');
    for (size_t i = 0; i < summary->n_findings; i++)
        put_finding(out, &summary->findings[i]);
    buf_putc(out, ']');
    json_number(out, "more_findings", summary->n_more);
    put_lines(out, "notes", &summary->notes);
    put_filters(out, situation->options);
    json_number(out, "cpus", situation->settings->n_cpus);
    json_bool(out, "has_cgroups", situation->has_cgroups);
    json_bool(out, "has_profiles", situation->has_profiles);
    put_waits(out, window);
    put_subject(out, "oncpu", window, SUBJECT_ONCPU);
    put_subject(out, "offcpu", window, SUBJECT_OFFCPU);
    put_subject(out, "softirqs", window, SUBJECT_SOFTIRQ);
    put_subject(out, "functions", window, SUBJECT_FUNCTION);
    put_subject(out, "hits", window, SUBJECT_HITS);
    put_subject(out, "dropped", window, SUBJECT_DROPS);
    put_cgroups(out, situation);
    put_stalls(out, situation);
}
