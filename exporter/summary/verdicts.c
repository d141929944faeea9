/* SPDX-License-Identifier: MIT */
/*
 * A loss is measured in two ways: its rate, in seconds per second, and its share of the victim's runnable time. A
 * *major* loss has the rate and share at which the shipped alerts fire, so every alert has its finding. Smaller losses
 * count only where single waits are long enough to be felt.
 *
 * Harm ranks the verdicts. It is the share, discounted where the loss is tiny, where the victim is a batch job that
 * only finishes later, and where it does the harm to itself.
 */
#include "exporter/summary/verdicts.h"

#include <sys/param.h>

#include "exporter/base/util.h"
#include "exporter/summary/rivals.h"

/* These five are the defaults in dashboards/rules/sched_exporter.yml. */
#define MAJOR_RATE 0.05
#define MAJOR_SHARE 0.25
#define MAJOR_STEAL_SHARE 0.1
#define NODE_SLOW_SHARE 0.05
#define NODE_WAKEUPS_PER_SECOND 100

/* The default in dashboards/rules/sched_exporter_slo.yml. */
#define OBJECTIVE 0.99

#define MINOR_SHARE (1.0 / 3)
#define MINOR_RATE 0.01
#define TINY_RATE 0.002
#define SLOW_WAITS_MIN 4
#define FULL_NODE_SHARE 0.9
#define SPARE_CPUS_MIN 0.5
#define SPARE_CPU_ODDS 9

#define MS_LOG2 (-10)
#define MS_US 1000

#define LONG_STARVED_US (5 * US_PER_SECOND)

#define BRIEF_JOB_US (3 * US_PER_SECOND)
#define RESTLESS_RATE 0.97
#define BRIEF_RATE 0.5

#define OWN_WAKEUPS_RATE 0.02
#define EXPORTER_RATE_MAX 0.5
#define BLOCKED_RATE 0.25
#define IOWAIT_SHARE 0.75

/* One cgroup as it is being judged. */
struct suspect {
    const struct activity *activity;
    const struct figures *figures;
    double seconds; /* of the window, but at least 1, so that one event in a short window is no rate */
    bool is_node_full, has_spare_cpu, is_jobs;
    uint64_t waited_us, runnable_us, n_waits;
    uint64_t lost_us[N_FINDING_CAUSES];
};

static double rate_of(const struct suspect *suspect, uint64_t us)
{
    return (double)us / US_PER_SECOND / suspect->seconds;
}

static bool is_service(const struct activity *activity)
{
    return !streq(activity->name, "kernel") && !streq(activity->name, "other");
}

static bool goes_last(const struct suspect *suspect)
{
    return suspect->figures->low_priority_us > suspect->waited_us;
}

/* It mostly sleeps, and works in short bursts when it is woken. Someone is then waiting for each of those. */
static bool is_interactive(const struct suspect *suspect)
{
    return 2 * suspect->figures->slow_wakeups_us >= MAX(suspect->waited_us, 1) ||
           suspect->figures->oncpu_us <= suspect->n_waits * MS_US / 2;
}

static void split_losses(struct suspect *suspect)
{
    const struct figures *figures = suspect->figures;
    uint64_t *lost_us = suspect->lost_us;
    uint64_t limited_us = figures->stall_us[STALL_REALTIME_LIMIT] + figures->stall_us[STALL_FAIR_SERVER];

    lost_us[FOUND_NEIGHBOR] = figures->neighbor_us;
    lost_us[FOUND_KERNEL] = figures->kernel_us;
    lost_us[FOUND_INTERRUPT] = figures->interrupt_us + (goes_last(suspect) ? 0 : figures->interrupted_us);
    lost_us[FOUND_STEAL] = figures->steal_us + (goes_last(suspect) ? 0 : figures->stolen_us);
    lost_us[FOUND_QUOTA] = figures->throttled_us;
    lost_us[FOUND_SELF] = figures->self_us;
    lost_us[FOUND_IDLE] = figures->idle_us;
    lost_us[FOUND_UNKNOWN] = figures->unknown_us;

    /* Whatever had the CPU while the limit held a real-time task is not to blame. */
    static const enum finding_cause bystanders[] = {FOUND_IDLE, FOUND_NEIGHBOR, FOUND_SELF, FOUND_KERNEL};
    for (size_t i = 0; i < ARRAY_SIZE(bystanders); i++) {
        uint64_t moved_us = MIN(lost_us[bystanders[i]], limited_us - lost_us[FOUND_REALTIME_LIMIT]);

        lost_us[bystanders[i]] -= moved_us;
        lost_us[FOUND_REALTIME_LIMIT] += moved_us;
    }
}

static enum finding_cause main_cause(const struct suspect *suspect)
{
    enum finding_cause main = FOUND_UNKNOWN;

    for (enum finding_cause cause = 0; cause < N_FINDING_CAUSES; cause++)
        if (suspect->lost_us[cause] > suspect->lost_us[main])
            main = cause;
    return main;
}

static bool is_major(const struct suspect *suspect, enum finding_cause cause)
{
    return rate_of(suspect, suspect->lost_us[cause]) > MAJOR_RATE &&
           share_of(suspect->lost_us[cause], suspect->runnable_us) >
               (cause == FOUND_STEAL ? MAJOR_STEAL_SHARE : MAJOR_SHARE);
}

/*
 * A small service never reaches the major rate. Its loss counts if it comes in waits of milliseconds. On a node whose
 * CPUs are all busy, every daemon has a few of those, so there it takes more of them.
 */
static bool is_minor(const struct suspect *suspect, enum finding_cause cause)
{
    const struct activity *activity = suspect->activity;
    uint64_t n_slow = activity_count_above(activity, MS_LOG2), lost_us = suspect->lost_us[cause];
    double rate = rate_of(suspect, lost_us);

    if (share_of(lost_us, suspect->runnable_us) < MINOR_SHARE || activity->flags & ACTIVITY_HOLDS_EXPORTER ||
        streq(activity->name, "/"))
        return false;
    if (cause == FOUND_QUOTA)
        return rate >= MINOR_RATE;
    if (n_slow < SLOW_WAITS_MIN || (double)n_slow < suspect->seconds / 2)
        return false;
    return (rate >= MINOR_RATE && 10 * n_slow >= suspect->n_waits) ||
           (rate >= TINY_RATE && lost_us >= suspect->n_waits * MS_US && !suspect->is_node_full);
}

/* A busy service loses only a small share when one of its threads is stopped for long, again and again. */
static bool is_frozen(const struct suspect *suspect, enum finding_cause cause)
{
    const struct example_stall *by_realtime = &suspect->activity->examples[EXAMPLE_REALTIME];

    if (rate_of(suspect, suspect->lost_us[cause]) <= MAJOR_RATE)
        return false;
    if (cause == FOUND_NEIGHBOR && by_realtime->kind == STALL_BEHIND_REALTIME && by_realtime->wait_us >= FROZEN_US)
        return true;
    return cause == main_cause(suspect) && suspect->activity->examples[EXAMPLE_PLAIN].wait_us >= FROZEN_US &&
           2 * suspect->figures->slow_wakeups_us >= suspect->waited_us;
}

static bool is_starved(const struct suspect *suspect, enum finding_cause cause)
{
    bool is_patient = cause == FOUND_SELF || !is_service(suspect->activity);

    return cause == main_cause(suspect) && suspect->activity->oldest_us >= (is_patient ? LONG_STARVED_US : STARVED_US);
}

/*
 * Only the longest waits are looked at, and those tend to fall when the other CPUs are briefly busy too. So a few
 * beside an idle CPU are enough, if the node's CPU time shows that there was room.
 */
static bool waits_beside_idle_cpu(const struct suspect *suspect)
{
    const uint64_t *stall_us = suspect->figures->stall_us;
    uint64_t beside_idle_us = stall_us[STALL_CONFINED] + stall_us[STALL_ISOLATED] + stall_us[STALL_UNBALANCED];

    return beside_idle_us * (suspect->has_spare_cpu ? SPARE_CPU_ODDS : 1) > stall_us[STALL_CROWDED];
}

/* Busy threads that take turns lose nothing by it. A thread that is woken and must wait for them does. */
static bool delays_own_wakeups(const struct suspect *suspect)
{
    const struct figures *figures = suspect->figures;
    bool starts_processes =
        figures->ticks_with_new_work >= 2 && (double)figures->ticks_with_new_work >= suspect->seconds / 4;

    return !starts_processes && 2 * figures->self_us >= suspect->waited_us &&
           rate_of(suspect, figures->slow_wakeups_us) * share_of(figures->self_us, suspect->waited_us) >=
               OWN_WAKEUPS_RATE;
}

/* The exporter's threads wait for each other during a scrape. A hog that shares its cgroup uses far more CPU time. */
static bool is_little_but_exporter(const struct suspect *suspect)
{
    return suspect->activity->flags & ACTIVITY_HOLDS_EXPORTER &&
           rate_of(suspect, suspect->figures->oncpu_us) < EXPORTER_RATE_MAX;
}

static bool is_incident(const struct suspect *suspect, enum finding_cause cause)
{
    switch (cause) {
    case FOUND_NEIGHBOR:
    case FOUND_KERNEL:
    case FOUND_INTERRUPT:
        return is_major(suspect, cause) || is_minor(suspect, cause) || is_frozen(suspect, cause);
    case FOUND_QUOTA:
        return is_major(suspect, cause) || is_minor(suspect, cause);
    case FOUND_SELF:
        if (is_little_but_exporter(suspect))
            return false;
        return waits_beside_idle_cpu(suspect) ? is_major(suspect, cause) || delays_own_wakeups(suspect)
                                              : delays_own_wakeups(suspect);
    case FOUND_IDLE:
        return is_major(suspect, cause) && suspect->lost_us[cause] >= suspect->n_waits * MS_US;
    case FOUND_REALTIME_LIMIT:
        return rate_of(suspect, suspect->lost_us[cause]) >= MINOR_RATE;
    default:
        return is_major(suspect, cause);
    }
}

/*
 * Two cgroups that share a CPU evenly lose equal shares, so the share cannot say which is the hog. It is the one that
 * never sleeps, whose threads also wait for each other, or that is a job and soon gone.
 */
static double batch_discount(const struct suspect *suspect)
{
    double runnable_rate = rate_of(suspect, suspect->runnable_us);

    if (is_interactive(suspect))
        return 1;
    if (runnable_rate >= RESTLESS_RATE || suspect->is_jobs)
        return 0.125 * (1 - 0.5 * share_of(suspect->figures->self_us, suspect->runnable_us));
    return 0.25 * MIN(runnable_rate / BRIEF_RATE, 1);
}

static void add_verdict(const struct suspect *suspect, struct verdict verdict, struct buf *verdicts)
{
    bool is_own_doing = verdict.cause == FOUND_SELF || verdict.cause == FOUND_BLOCKED;

    verdict.victim = suspect->activity;
    verdict.is_batch = !is_interactive(suspect) && 20 * suspect->figures->slow_wakeups_us < suspect->waited_us &&
                       suspect->activity->oldest_us < STARVED_US;
    verdict.harm = verdict.share * MIN(0.5 + 0.5 * rate_of(suspect, verdict.lost_us) / MAJOR_RATE, 1) *
                   batch_discount(suspect) * (is_own_doing ? 0.25 : 1) * (is_service(suspect->activity) ? 1 : 0.1);
    if (verdict.cause == FOUND_SELF && waits_beside_idle_cpu(suspect))
        verdict.cause = FOUND_PLACEMENT;
    buf_put(verdicts, &verdict, sizeof(verdict));
}

static void judge_cause(const struct suspect *suspect, enum finding_cause cause, struct buf *verdicts)
{
    struct verdict verdict = {.cause = cause, .level = LEVEL_WARN, .lost_us = suspect->lost_us[cause]};
    bool is_from_outside = cause <= FOUND_QUOTA;

    if (!is_starved(suspect, cause) && (!is_service(suspect->activity) || !is_incident(suspect, cause)))
        return;
    verdict.share = share_of(verdict.lost_us, suspect->runnable_us);
    verdict.is_major = is_major(suspect, cause);
    if (is_starved(suspect, cause) ||
        (is_from_outside &&
         (is_frozen(suspect, cause) || (verdict.is_major && verdict.share >= 0.5 && is_interactive(suspect)))))
        verdict.level = LEVEL_BAD;
    add_verdict(suspect, verdict, verdicts);
}

/* Waiting for a disk is much of many services' normal work, so that must take more than other blocks. */
static void judge_blocks(const struct suspect *suspect, struct buf *verdicts)
{
    const struct figures *figures = suspect->figures;
    uint64_t blocked_us = figures->iowait_us + figures->uninterruptible_us;
    double share = share_of(blocked_us, blocked_us + suspect->runnable_us);
    bool is_io = figures->iowait_us > figures->uninterruptible_us;

    if (is_service(suspect->activity) && !goes_last(suspect) && share >= (is_io ? IOWAIT_SHARE : 0.5) &&
        rate_of(suspect, blocked_us) >= (is_io ? 2 : 1) * BLOCKED_RATE)
        add_verdict(suspect, (struct verdict){NULL, FOUND_BLOCKED, LEVEL_WARN, blocked_us, share}, verdicts);
}

static double judged_seconds(const struct window *window)
{
    return MAX(window_seconds(window), 1);
}

static double busy_cpus(const struct situation *situation)
{
    uint64_t oncpu_us = 0;

    FOR_EACH_ACTIVITY (one, situation->window, SUBJECT_CGROUP)
        oncpu_us += one->figures.oncpu_us;
    return (double)oncpu_us / US_PER_SECOND / window_seconds(situation->window);
}

static double share_of_wakeups_above(const struct window *window, int log2)
{
    const struct activity *wakeups = window_get(window, SUBJECT_WAITS, "wakeup");

    if ((double)activity_count(wakeups) <= NODE_WAKEUPS_PER_SECOND * judged_seconds(window))
        return 0;
    return share_of(activity_count_above(wakeups, log2), activity_count(wakeups));
}

double verdicts_slow_wakeup_share(const struct window *window)
{
    return share_of_wakeups_above(window, SLOW_LOG2);
}

double verdicts_objective_miss_share(const struct window *window)
{
    double share = share_of_wakeups_above(window, MS_LOG2);

    return share > 1 - OBJECTIVE ? share : 0;
}

/* The same test as in the rule cgroup:sched_batch_delayed:ratio_rate5m. */
bool verdicts_alerts_see_batch(const struct window *window, const struct activity *cgroup)
{
    return rivals_is_slice_of_units(cgroup->name) ||
           ((double)activity_runnable_us(cgroup) >= RESTLESS_RATE * US_PER_SECOND * judged_seconds(window) &&
            activity_waited_us(cgroup) > 2 * window_get(window, SUBJECT_WAITS, "wakeup")->figures.total_us);
}

/* The node's own alerts need no cgroups, so a node on which they would fire is never called healthy. */
static void judge_node(const struct window *window, struct buf *verdicts)
{
    const struct activity *node = window_get(window, SUBJECT_NODE, NODE_NAME);
    uint64_t lost_us = MAX(window_get(window, SUBJECT_WAITS, "wakeup")->figures.total_us, node->oldest_us),
             oncpu_us = 0;

    FOR_EACH_ACTIVITY (one, window, SUBJECT_ONCPU)
        oncpu_us += one->figures.total_us;
    if (node->oldest_us >= LONG_STARVED_US || verdicts_slow_wakeup_share(window) > NODE_SLOW_SHARE)
        buf_put(verdicts,
                &(struct verdict){node, FOUND_UNKNOWN, LEVEL_BAD, lost_us, share_of(lost_us, lost_us + oncpu_us)},
                sizeof(struct verdict));
}

static int worst_first(const void *a, const void *b)
{
    const struct verdict *one = a, *other = b;

    return (int)other->level - (int)one->level ?: (one->harm < other->harm) - (one->harm > other->harm);
}

void verdicts_find(const struct situation *situation, struct buf *verdicts)
{
    /* Before the settings are read, the number of CPUs is 0. */
    double busy = busy_cpus(situation), n_cpus = (double)situation->settings->n_cpus;
    bool is_full = n_cpus > 0 && busy >= FULL_NODE_SHARE * n_cpus;
    bool has_spare_cpu = n_cpus == 0 || n_cpus - busy >= SPARE_CPUS_MIN;

    FOR_EACH_ACTIVITY (one, situation->window, SUBJECT_CGROUP) {
        struct suspect suspect = {one,
                                  &one->figures,
                                  judged_seconds(situation->window),
                                  is_full,
                                  has_spare_cpu,
                                  rivals_are_unnamed_jobs(situation, one),
                                  activity_waited_us(one),
                                  activity_runnable_us(one),
                                  activity_count(one)};

        /* A job that came and went within seconds cannot be helped any more. */
        if (situation->only ? situation->only != one
                            : one->flags & ACTIVITY_HAS_ENDED && suspect.runnable_us < BRIEF_JOB_US)
            continue;
        split_losses(&suspect);
        for (enum finding_cause cause = 0; cause <= FOUND_UNKNOWN; cause++)
            judge_cause(&suspect, cause, verdicts);
        judge_blocks(&suspect, verdicts);
    }
    if (verdicts->len > 0)
        qsort(verdicts->data, verdicts->len / sizeof(struct verdict), sizeof(struct verdict), worst_first);
    else if (!situation->only)
        judge_node(situation->window, verdicts);
}
