/* SPDX-License-Identifier: MIT */
#include <inttypes.h>

#include "exporter/base/util.h"
#include "exporter/summary/render.h"
#include "exporter/summary/verdicts.h"
#include "exporter/summary/wording.h"
#include "metrics/text.h"

#define VICTIMS_SHOWN 10

static void put_line(struct buf *out, const char *before, const char *text, const char *after)
{
    buf_puts(out, before);
    text_put_clean(out, text);
    buf_puts(out, after);
}

void render_findings(struct buf *out, const struct summary *summary)
{
    if (summary->n_findings == 0 || summary->headline != summary->findings[0].headline.data)
        put_line(out, "\n", summary->headline, "\n");
    for (const struct finding *one = summary->findings; one < summary->findings + summary->n_findings; one++) {
        put_line(out, one->verdict.level == LEVEL_BAD ? "\nBAD   " : "\nWARN  ", one->text.data, "\n");
        put_line(out, "Cure  ", one->cure.advice.data, "\n");
        FOR_EACH_LINE (command, &one->cure.commands)
            put_line(out, "      ", command, "\n");
    }
    if (summary->n_more > 0)
        buf_printf(out, "\nThere are %zu more findings.\n", summary->n_more);
    FOR_EACH_LINE (note, &summary->notes)
        put_line(out, "\n", note, "\n");
}

static int largest_first(const void *a, const void *b, void *context)
{
    activity_measure *measure = *(activity_measure **)context;
    uint64_t one = measure(*(const struct activity *const *)a), other = measure(*(const struct activity *const *)b);

    return (one < other) - (one > other);
}

size_t render_rank_cgroups(const struct window *window, activity_measure *measure, struct buf *ret)
{
    FOR_EACH_ACTIVITY (one, window, SUBJECT_CGROUP)
        if (activity_has_time(one))
            buf_put(ret, &one, sizeof(struct activity *));

    size_t n = ret->len / sizeof(struct activity *);
    if (n > 0)
        qsort_r(ret->data, n, sizeof(struct activity *), largest_first, &measure);
    return n;
}

static uint64_t all_waits_us(const struct activity *cgroup)
{
    return activity_waited_us(cgroup) + cgroup->figures.low_priority_us;
}

/* Leaves out what is below 0.5% of the cgroup's waits. */
static void put_shares(struct buf *out, const char *kind, const struct tally *list, size_t n, uint64_t whole_us)
{
    for (size_t i = 0; i < n && list[i].name && list[i].us * 200 >= whole_us; i++) {
        buf_printf(out, "    %-8s %3.0f%% %9s  ", kind, 100 * share_of(list[i].us, whole_us),
                   duration_us(list[i].us).text);
        put_line(out, "", list[i].name, "\n");
    }
}

static void put_waits(struct buf *out, const struct activity *cgroup)
{
    struct tally causes[ACTIVITY_CAUSES] = {0};
    uint64_t whole_us = all_waits_us(cgroup);

    for (size_t cause = 0; cause < ACTIVITY_CAUSES; cause++)
        tally_add(TALLIES(causes), activity_cause_names[cause], cgroup->figures.cause_us[cause]);
    buf_printf(out, "%s in %" PRIu64 " waits\n", duration_us(whole_us).text, activity_count(cgroup));
    put_shares(out, "cause", TALLIES(causes), whole_us);
    put_shares(out, "culprit", TALLIES(cgroup->culprits), whole_us);
    put_shares(out, "thread", TALLIES(cgroup->kernel_threads), whole_us);
    if (cgroup->oldest_us >= STARVED_US)
        buf_printf(out, "    still waiting, for %s so far\n", duration_us(cgroup->oldest_us).text);
}

/* Interrupts take a little from everyone who runs, so a loss below 1% of a cgroup's time on a CPU is left out. */
static uint64_t notable_us(const struct activity *cgroup, uint64_t us)
{
    return us * 100 >= cgroup->figures.oncpu_us ? us : 0;
}

static uint64_t interrupted_us(const struct activity *cgroup)
{
    return notable_us(cgroup, cgroup->figures.interrupted_us);
}

static uint64_t stolen_us(const struct activity *cgroup)
{
    return notable_us(cgroup, cgroup->figures.stolen_us);
}

static void put_taken(struct buf *out, const struct activity *cgroup, uint64_t us)
{
    buf_printf(out, "%s, %.0f%% of its %s on a CPU\n", duration_us(us).text,
               100 * share_of(us, cgroup->figures.oncpu_us), duration_us(cgroup->figures.oncpu_us).text);
}

static void put_interrupted(struct buf *out, const struct activity *cgroup)
{
    put_taken(out, cgroup, cgroup->figures.interrupted_us);
}

static void put_stolen(struct buf *out, const struct activity *cgroup)
{
    put_taken(out, cgroup, cgroup->figures.stolen_us);
}

static uint64_t throttled_us(const struct activity *cgroup)
{
    return cgroup->figures.throttled_us;
}

static void put_throttled(struct buf *out, const struct activity *cgroup)
{
    buf_printf(out, "%s\n", duration_us(cgroup->figures.throttled_us).text);
}

void render_cgroups(struct buf *out, const struct window *window)
{
    static const struct {
        const char *title;
        activity_measure *measure;
        void (*put)(struct buf *out, const struct activity *cgroup);
    } lists[] = {
        {"Who waited longest, and why", all_waits_us, put_waits},
        {"Who lost time to interrupts while on a CPU", interrupted_us, put_interrupted},
        {"Who lost time to the hypervisor while on a CPU", stolen_us, put_stolen},
        {"Who was held by a CPU quota", throttled_us, put_throttled},
    };

    for (size_t list = 0; list < ARRAY_SIZE(lists); list++) {
        AUTO_BUF ranked = {0};
        size_t n = render_rank_cgroups(window, lists[list].measure, &ranked);
        const struct activity **cgroups = (const struct activity **)ranked.data;

        for (size_t i = 0; i < n && i < VICTIMS_SHOWN && lists[list].measure(cgroups[i]) > 0; i++) {
            if (i == 0)
                buf_printf(out, "\n%s\n", lists[list].title);
            put_line(out, "  ", cgroups[i]->name, ": ");
            lists[list].put(out, cgroups[i]);
        }
        out->error = out->error ?: ranked.error;
    }
}
