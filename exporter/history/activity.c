/* SPDX-License-Identifier: MIT */
#include "exporter/history/activity.h"

#include <sys/param.h>

#include "exporter/base/util.h"

const char *const activity_cause_names[ACTIVITY_CAUSES] = {"unknown", "idle",         "kernel",    "neighbor",
                                                           "self",    "low_priority", "interrupt", "steal"};

const char *const held_by_names[N_HELD_BY] = {
    [HELD_BY_UNKNOWN] = "unknown",     [HELD_BY_TASK] = "task",   [HELD_BY_IDLE] = "idle",
    [HELD_BY_INTERRUPT] = "interrupt", [HELD_BY_STEAL] = "steal",
};

void tally_add(struct tally *list, size_t n, const char *name, uint64_t us)
{
    size_t at = 0;

    if (!name || us == 0)
        return;
    while (at < n - 1 && list[at].name && list[at].name != name)
        at++;
    if (list[at].name == name)
        us += list[at].us;
    else if (list[at].us >= us)
        return;
    for (; at > 0 && list[at - 1].us < us; at--)
        list[at] = list[at - 1];
    list[at] = (struct tally){name, us};
}

static void add_tallies(struct tally *list, size_t n, const struct tally *later)
{
    for (size_t i = 0; i < n && later[i].name; i++)
        tally_add(list, n, later[i].name, later[i].us);
}

static void add_numbers(uint64_t *sums, const uint64_t *later, size_t n)
{
    for (size_t i = 0; i < n; i++)
        sums[i] += later[i];
}

/* Only a stall with an idle CPU beside it tells why a cgroup is badly placed, so that one comes first. */
static void keep_longer(struct example_stall *kept, const struct example_stall *other)
{
    int shows_more = (other->kind > STALL_CROWDED) - (kept->kind > STALL_CROWDED);

    if (shows_more > 0 || (shows_more == 0 && other->wait_us > kept->wait_us))
        *kept = *other;
}

void activity_add(struct activity *sum, const struct activity *later)
{
    sum->path = later->path ?: sum->path;
    sum->command = later->command ?: sum->command;
    sum->alias = later->alias ?: sum->alias;
    sum->flags |= later->flags;
    add_numbers((uint64_t *)&sum->figures, (const uint64_t *)&later->figures, sizeof(sum->figures) / sizeof(uint64_t));
    add_numbers(sum->buckets, later->buckets, ACTIVITY_BUCKETS);
    sum->longest_us = MAX(sum->longest_us, later->longest_us);
    if (later->oldest_at_ns > sum->oldest_at_ns) {
        sum->oldest_us = later->oldest_us;
        sum->oldest_at_ns = later->oldest_at_ns;
    }
    add_tallies(TALLIES(sum->culprits), later->culprits);
    add_tallies(TALLIES(sum->kernel_threads), later->kernel_threads);
    add_tallies(TALLIES(sum->jobs), later->jobs);
    add_tallies(TALLIES(sum->threads), later->threads);
    for (size_t i = 0; i < N_EXAMPLES; i++)
        keep_longer(&sum->examples[i], &later->examples[i]);
}

void activity_add_stall(struct activity *activity, const struct example_stall *stall, uint64_t weight_us)
{
    enum example group = stall->kind >= STALL_CROWDED ? EXAMPLE_SELF : EXAMPLE_REALTIME;

    activity->figures.stall_us[stall->kind] += weight_us;
    activity->longest_us = MAX(activity->longest_us, stall->wait_us);
    keep_longer(&activity->examples[stall->kind == STALL_PLAIN ? EXAMPLE_PLAIN : group], stall);
}

uint64_t activity_count_above(const struct activity *activity, int log2)
{
    uint64_t count = 0;

    for (int i = log2 - ACTIVITY_FLOOR_LOG2 + 1; i < ACTIVITY_BUCKETS; i++)
        count += activity->buckets[i];
    return count;
}

uint64_t activity_waited_us(const struct activity *activity)
{
    uint64_t us = 0;

    for (size_t cause = 0; cause < ACTIVITY_CAUSES; cause++)
        us += activity->figures.cause_us[cause];
    return us - activity->figures.low_priority_us;
}

uint64_t activity_runnable_us(const struct activity *activity)
{
    return activity_waited_us(activity) + activity->figures.throttled_us + activity->figures.oncpu_us;
}

uint64_t activity_lost_us(const struct activity *activity)
{
    const struct figures *figures = &activity->figures;

    return activity_waited_us(activity) + figures->throttled_us +
           MIN(figures->interrupted_us + figures->stolen_us, figures->oncpu_us);
}

bool activity_has_time(const struct activity *activity)
{
    const struct figures *figures = &activity->figures;

    return activity_runnable_us(activity) + figures->low_priority_us + figures->iowait_us +
               figures->uninterruptible_us >
           0;
}

const struct activity *window_get(const struct window *window, enum subject subject, const char *name)
{
    static const struct activity none;

    FOR_EACH_ACTIVITY (one, window, subject)
        if (name && streq(one->name, name))
            return one;
    return &none;
}
