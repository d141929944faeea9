/* SPDX-License-Identifier: MIT */
#include "exporter/summary/summary.h"

#include <sys/param.h>

#include "exporter/base/util.h"
#include "exporter/summary/explain.h"
#include "exporter/summary/notes.h"
#include "exporter/summary/rivals.h"
#include "exporter/summary/verdicts.h"
#include "exporter/summary/wording.h"

/* Some verdicts give no finding, so the settings are read for more than FINDINGS_MAX. */
#define VERDICTS_WITH_SETTINGS ((size_t)2 * FINDINGS_MAX)

#define NOTABLE_WAIT_US (US_PER_SECOND / 20)

const char *const level_names[] = {[LEVEL_OK] = "ok", [LEVEL_WARN] = "warn", [LEVEL_BAD] = "bad"};

const char *const finding_cause_names[N_FINDING_CAUSES] = {
    [FOUND_NEIGHBOR] = "neighbor",   [FOUND_KERNEL] = "kernel",
    [FOUND_INTERRUPT] = "interrupt", [FOUND_STEAL] = "steal",
    [FOUND_QUOTA] = "quota",         [FOUND_SELF] = "self",
    [FOUND_IDLE] = "idle",           [FOUND_REALTIME_LIMIT] = "realtime_limit",
    [FOUND_BLOCKED] = "blocked",     [FOUND_UNKNOWN] = "unknown",
    [FOUND_PLACEMENT] = "placement", [FOUND_SHARED_QUOTA] = "shared_quota",
};

void summary_want_settings(const struct situation *situation, struct settings *settings)
{
    struct situation without = *situation;
    AUTO_BUF list = {0};

    without.settings = &(struct settings){0};
    verdicts_find(&without, &list);

    const struct verdict *verdicts = (const struct verdict *)list.data;
    for (size_t i = 0; i < MIN(list.len / sizeof(*verdicts), VERDICTS_WITH_SETTINGS); i++) {
        settings_want(settings, verdicts[i].victim->path);
        FOR_EACH_TALLY (one, verdicts[i].victim->culprits)
            if (one->us * 10 >= verdicts[i].victim->figures.neighbor_us)
                settings_want(settings, window_get(situation->window, SUBJECT_CGROUP, one->name)->path ?: one->name);
    }
}

static void tell_longest_wait(struct finding *finding)
{
    const struct activity *victim = finding->verdict.victim;
    enum finding_cause cause = finding->verdict.cause;

    if (victim->oldest_us >= STARVED_US) {
        const char *comm = NULL;

        for (size_t i = 0; i < N_EXAMPLES; i++)
            comm = victim->examples[i].is_ongoing ? victim->examples[i].task.comm : comm;
        buf_printf(&finding->text, " %s is starved: it has waited for %s, and is still waiting.", comm ?: "A thread",
                   duration_us(victim->oldest_us).text);
    } else if (victim->longest_us >= NOTABLE_WAIT_US && cause != FOUND_QUOTA && cause != FOUND_SHARED_QUOTA &&
               cause != FOUND_BLOCKED) {
        buf_printf(&finding->text, " Its longest wait was %s.", duration_us(victim->longest_us).text);
    }
}

/* A merged name's path is a glob, which is no cgroup either. */
static void withhold_if_gone(const struct settings *settings, struct finding *finding)
{
    FOR_EACH_LINE (path, &finding->cure.cgroups) {
        const struct cgroup_settings *own = settings_of(settings, path, strlen(path));

        if (own->path && !own->exists && finding->cure.commands.len > 0) {
            buf_free(&finding->cure.commands);
            cure_advise_path(&finding->cure, " There is no cgroup @ now, so this is for the next time.", path,
                             strlen(path));
        }
    }
}

static bool is_blamed(const struct summary *summary, const struct activity *cgroup)
{
    for (size_t i = 0; cgroup->name && i < summary->n_findings; i++)
        if (finding_has_culprit(&summary->findings[i], cgroup->name))
            return true;
    return false;
}

/* The same test as in the rule cgroup:sched_hog_behind_victims:ratio_rate5m, for one victim of the hog. */
static bool do_alerts_spare(const struct window *window, const struct activity *hog, const struct finding *of_victim)
{
    const struct verdict *verdict = &of_victim->verdict;

    return verdict->cause == FOUND_NEIGHBOR && verdict->is_major && finding_has_culprit(of_victim, hog->name) &&
           2 * hog->culprits[0].us > hog->figures.neighbor_us && verdicts_alerts_see_batch(window, hog) &&
           !verdicts_alerts_see_batch(window, verdict->victim);
}

/*
 * Jobs that delay a service wait for it in turn. No cure fits jobs that are gone, and none should hurt that service.
 * But whoever gets an alert about the jobs must find them here. A single job ends too soon for any alert.
 */
static bool are_jobs_behind_their_victim(const struct summary *summary, const struct verdict *verdict)
{
    const struct activity *jobs = verdict->victim;
    bool has_ended = jobs->flags & ACTIVITY_HAS_ENDED;

    if (verdict->cause != FOUND_NEIGHBOR || !jobs->culprits[0].name ||
        !(has_ended || (verdict->level < LEVEL_BAD && rivals_are_unnamed_jobs(summary->situation, jobs))))
        return false;
    for (const struct finding *one = summary->findings; one < summary->findings + summary->n_findings; one++)
        if (streq(one->verdict.victim->name, jobs->culprits[0].name) &&
            (has_ended || !verdict->is_major || do_alerts_spare(summary->situation->window, jobs, one)))
            return true;
    return false;
}

static void add_finding(struct summary *summary, const struct verdict *verdict)
{
    static void (*const explainers[N_FINDING_CAUSES])(const struct situation *, struct finding *) = {
        [FOUND_NEIGHBOR] = explain_neighbor,
        [FOUND_QUOTA] = explain_quota,
        [FOUND_SELF] = explain_self,
        [FOUND_PLACEMENT] = explain_placement,
    };
    bool is_culprit = is_blamed(summary, verdict->victim);

    /* How a hog's threads get on with each other is beside the point. */
    if (is_culprit && (verdict->cause == FOUND_SELF || verdict->cause == FOUND_PLACEMENT))
        return;
    if (are_jobs_behind_their_victim(summary, verdict))
        return;
    if (summary->n_findings == FINDINGS_MAX) {
        summary->n_more++;
        return;
    }

    struct finding *finding = &summary->findings[summary->n_findings++];
    finding->verdict = *verdict;
    (explainers[verdict->cause] ?: explain_system)(summary->situation, finding);
    tell_longest_wait(finding);
    withhold_if_gone(summary->situation->settings, finding);
    if (is_culprit && verdict->cause == FOUND_NEIGHBOR)
        buf_puts(&finding->text, " It is itself a culprit in a worse finding, so cure that one first.");
    buf_string(&finding->headline);
    buf_string(&finding->text);
    buf_string(&finding->cure.advice);
    summary->error = summary->error ?: finding->headline.error ?: finding->text.error ?: finding->cure.advice.error
                     ?: finding->cure.commands.error ?: finding->cure.cgroups.error;
    summary->level = MAX(summary->level, verdict->level);
}

/* An exporter that is not measuring cannot say that all is well. */
static void conclude(struct summary *summary)
{
    static const char *const troubles[] = {
        [STATE_PAUSED] = "Measuring is paused",
        [STATE_STALE] = "The exporter gets too little CPU time to keep up, so these figures are old",
        [STATE_OFF] = "The sched collector is off",
        [STATE_DOWN] = "The sched collector is down",
    };
    const struct situation *situation = summary->situation;

    summary->headline = summary->n_findings > 0 ? summary->findings[0].headline.data : "No scheduling problem found";
    if (summary->n_findings == 0 && notes_paused_share(situation->window) > 0.5) {
        summary->level = LEVEL_WARN;
        summary->headline = "Measuring was paused";
    }
    if (situation->state == STATE_MEASURING || (situation->is_past && situation->state < STATE_OFF))
        return;
    summary->level = MAX(summary->level, LEVEL_WARN);
    summary->headline = troubles[situation->state];
}

void summary_make(const struct situation *situation, struct summary *ret)
{
    AUTO_BUF verdicts = {0};

    *ret = (struct summary){situation};
    verdicts_find(situation, &verdicts);
    for (size_t at = 0; at < verdicts.len; at += sizeof(struct verdict))
        add_finding(ret, (const struct verdict *)(verdicts.data + at));
    notes_add(ret);
    conclude(ret);
    ret->error = ret->error ?: verdicts.error ?: ret->notes.error;
}

void summary_free(struct summary *summary)
{
    for (struct finding *one = summary->findings; one < summary->findings + summary->n_findings; one++) {
        buf_free(&one->headline);
        buf_free(&one->text);
        buf_free(&one->cure.cgroups);
        buf_free(&one->cure.commands);
        buf_free(&one->cure.advice);
    }
    buf_free(&summary->notes);
}
