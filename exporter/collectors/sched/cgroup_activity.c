/* SPDX-License-Identifier: MIT */
/*
 * The kernel counts a wait or a slice when it ends. Taken as it is, a task that starves for a minute would show nothing
 * for that minute, and then 60 s within one second. So what has passed of a long wait or slice is written in advance,
 * and taken off the growth that comes when it ends.
 */
#include "exporter/collectors/sched/cgroup_activity.h"

#include <sys/param.h>

#include "exporter/base/clock.h"
#include "exporter/base/util.h"
#include "exporter/loader/rows.h"

/* Interrupts during a slice are known only at its end, so a slice is advanced only where it must be. */
#define ADVANCED_SLICE_MIN_NS (2 * NS_PER_SECOND)

_Static_assert(N_CAUSES == ACTIVITY_CAUSES && SLOT_BUCKETS == ACTIVITY_BUCKETS, "an activity takes them as they are");
_Static_assert(offsetof(struct figures, self_us) == offsetof(struct figures, cause_us[CAUSE_SELF]) &&
                   offsetof(struct figures, steal_us) == offsetof(struct figures, cause_us[CAUSE_STEAL]),
               "and in the same order");

int cgroup_activity_open(struct cgroup_activity *recorder, struct history *history, struct cgroups *cgroups,
                         const struct stalls *stalls)
{
    *recorder = (struct cgroup_activity){history, cgroups, stalls};
    recorder->by_slot = calloc(cgroups->slots.n_slots + 1, sizeof(*recorder->by_slot));
    return recorder->by_slot ? 0 : -ENOMEM;
}

void cgroup_activity_close(struct cgroup_activity *recorder)
{
    free(recorder->by_slot);
}

/* How much of the growth to keep, and how much to add for what is still going on. */
struct advance {
    double kept_share;
    uint64_t added_us;
};

/*
 * Where more has ended than is going on, nothing is advanced. That also covers a wait that ended between the scan and
 * the reading of the counters, which would otherwise count twice.
 */
static struct advance settle_advance(uint64_t *advance_ns, uint64_t ongoing_ns, uint64_t grown_ns)
{
    uint64_t before_ns = *advance_ns;

    *advance_ns = ongoing_ns > grown_ns ? ongoing_ns : 0;
    if (*advance_ns >= before_ns)
        return (struct advance){1, (*advance_ns - before_ns) / NS_PER_US};
    return (struct advance){1 - MIN((double)(before_ns - *advance_ns) / (double)MAX(grown_ns, 1), 1)};
}

static uint64_t kept_us(uint64_t ns, const struct advance *advance)
{
    return (uint64_t)((double)ns * advance->kept_share / NS_PER_US);
}

/* A job counts under the cgroup around it until it has a name, and one that is brief enough never gets any. */
static void add_culprit(const struct cgroup_activity *recorder, struct activity *victim,
                        const struct cgroup_name *culprit, uint64_t us)
{
    const char *path = culprit->identity->fields[FIELD_PATH], *last = strrchr(path, '/');
    AUTO_BUF around = {0};

    if (us == 0)
        return;
    tally_add(TALLIES(victim->culprits), history_word(recorder->history, culprit->identity->fields[FIELD_CGROUP]), us);
    if (!last || !last[1] || culprit->identity->is_merged)
        return;
    if (culprit->has_children || has_suffix(path, ".slice"))
        buf_puts(&around, path);
    else if (cgroup_name_is_young(culprit, recorder->ticked_ns))
        buf_put(&around, path, MAX((size_t)(last - path), 1));
    tally_add(TALLIES(victim->jobs), history_word(recorder->history, around.len ? buf_string(&around) : NULL), us);
}

static void add_blames(const struct cgroup_activity *recorder, struct activity *victim, const struct blame *blames,
                       size_t n, const struct advance *advance)
{
    struct culprits *culprits = &recorder->cgroups->culprits;

    for (const struct blame *blame = blames; blame < blames + n; blame++) {
        uint64_t us = kept_us(blame->ns, advance);

        if (blame->kind == CULPRIT_FAMILY)
            tally_add(TALLIES(victim->kernel_threads),
                      history_word(recorder->history, culprits_family_name(culprits, blame->key)), us);
        else if (blame->key != NO_CULPRIT && culprits->slots->names.by_number[blame->key])
            add_culprit(recorder, victim, culprits->slots->names.by_number[blame->key], us);
    }
}

/* Charges the growth of the waits that are going on to whatever has held the CPU during the longest of them. */
static void add_ongoing(const struct cgroup_activity *recorder, struct activity *victim, unsigned slot, uint64_t us)
{
    const struct stall_list *ongoing = recorder->stalls->by_slot[slot].ongoing;
    const struct holder *holder = ongoing && ongoing->n > 0 ? &ongoing->items[0].holder : &(struct holder){0};
    const struct cgroup_name *culprit = cgroup_slots_name(&recorder->cgroups->slots, holder->task.slot);
    static const enum cause causes[N_HELD_BY] = {
        [HELD_BY_IDLE] = CAUSE_IDLE, [HELD_BY_INTERRUPT] = CAUSE_INTERRUPT, [HELD_BY_STEAL] = CAUSE_STEAL};
    enum cause cause = causes[holder->by];

    if (holder->by == HELD_BY_TASK && culprit) {
        cause = culprit->slot == SLOT_KERNEL ? CAUSE_KERNEL : CAUSE_NEIGHBOR;
        if (culprit->slot == slot)
            cause = slot == SLOT_OTHER ? CAUSE_UNKNOWN : CAUSE_SELF;
    }
    if (cause == CAUSE_NEIGHBOR)
        add_culprit(recorder, victim, culprit, us);
    victim->figures.cause_us[cause] += us;
}

/* Returns how the waits' growth was treated. */
static struct advance add_growth(struct cgroup_activity *recorder, struct activity *activity, unsigned slot,
                                 const struct slot_row *sums, uint64_t running_ns)
{
    struct recorded_slot *recorded = &recorder->by_slot[slot];
    struct slot_row grown;
    struct figures *figures = &activity->figures;
    uint64_t waited_ns = 0;

    for (size_t i = 0; i < ARRAY_SIZE(sums->time_words); i++)
        grown.time_words[i] = sums->time_words[i] - recorded->sums.time_words[i];
    for (size_t i = 0; i < SLOT_BUCKETS; i++)
        activity->buckets[i] = (uint32_t)(sums->buckets[i] - recorded->sums.buckets[i]);
    figures->slow_wakeups_us = (uint32_t)(sums->slow_wakeups_us - recorded->sums.slow_wakeups_us);
    recorded->sums = *sums;
    for (size_t cause = 0; cause < N_CAUSES; cause++)
        waited_ns += grown.times.cause_ns[cause];

    struct advance slices = settle_advance(&recorded->oncpu_advance_ns, running_ns, grown.times.oncpu_ns);
    figures->oncpu_us = kept_us(grown.times.oncpu_ns, &slices) + slices.added_us;
    figures->interrupted_us = kept_us(grown.times.interrupted_ns[TAKER_INTERRUPT], &slices);
    figures->stolen_us = kept_us(grown.times.interrupted_ns[TAKER_STEAL], &slices);
    figures->throttled_us = grown.times.throttled_ns / NS_PER_US;
    figures->iowait_us = grown.times.blocked_ns[BLOCKED_IOWAIT] / NS_PER_US;
    figures->uninterruptible_us = grown.times.blocked_ns[BLOCKED_UNINTERRUPTIBLE] / NS_PER_US;

    struct advance waits =
        settle_advance(&recorded->wait_advance_ns, recorder->stalls->by_slot[slot].long_ongoing_ns, waited_ns);
    for (size_t cause = 0; cause < N_CAUSES; cause++)
        figures->cause_us[cause] = kept_us(grown.times.cause_ns[cause], &waits);
    add_ongoing(recorder, activity, slot, waits.added_us);
    return waits;
}

/* How long a slot's threads that are on a CPU have been there, leaving out all short slices. */
static void add_up_running(const struct runqueues *runqueues, uint64_t now_ns, uint64_t *by_slot_ns, size_t n_slots)
{
    const struct object *object = runqueues->object;

    for (unsigned cpu = 0; cpu < object->n_cpus; cpu++) {
        const struct sched_cpu *row = rows_on_cpu(object, object->rows, cpu);
        uint64_t since_ns = MAX(counter_read(&row->slice_since_ns), *object->measuring_since_ns);
        const struct task_note *task = &runqueues->running[cpu];

        if (task->tid != 0 && task->slot < n_slots && since_ns < now_ns && now_ns - since_ns >= ADVANCED_SLICE_MIN_NS)
            by_slot_ns[task->slot] += now_ns - since_ns;
    }
}

static void put_name(struct cgroup_activity *recorder, const struct cgroup_name *name, const struct blame *blames,
                     size_t n_blames, uint64_t running_ns, uint64_t earlier_tick_ns)
{
    static const struct figures none;
    const char *const *fields = name->identity->fields;
    struct history *history = recorder->history;
    struct recorded_slot *recorded = &recorder->by_slot[name->slot];
    struct slot_row sums = slot_rows_sum(&recorder->cgroups->rows, name->slot);

    /* Most cgroups do nothing in most seconds. */
    if (memcmp(&sums.times, &recorded->sums.times, sizeof(sums.times)) == 0 && name->dead_since_ns <= earlier_tick_ns &&
        (n_blames | running_ns | recorder->stalls->by_slot[name->slot].long_ongoing_ns | recorded->wait_advance_ns |
         recorded->oncpu_advance_ns) == 0)
        return;

    struct activity activity = {SUBJECT_CGROUP};
    struct advance waits = add_growth(recorder, &activity, name->slot, &sums, running_ns);
    add_blames(recorder, &activity, blames, n_blames, &waits);
    if (name->dead_since_ns > earlier_tick_ns && cgroup_name_is_young(name, name->dead_since_ns))
        activity.flags = ACTIVITY_HAS_ENDED;
    if (recorder->stalls->by_slot[name->slot].long_ongoing_ns > 0) {
        activity.oldest_us = recorder->stalls->oldest_by_slot_ns[name->slot] / NS_PER_US;
        activity.oldest_at_ns = recorder->ticked_ns;
    }
    if (memcmp(&activity.figures, &none, sizeof(none)) == 0 && !activity.culprits[0].name && !activity.flags &&
        activity.oldest_us == 0)
        return;
    activity.flags |= name->slot == recorder->stalls->runqueues.own_slot ? ACTIVITY_HOLDS_EXPORTER : 0;
    activity.name = words_get_again(&history->words, fields[FIELD_CGROUP], &recorded->name_hint);
    activity.path = words_get_again(&history->words, fields[FIELD_PATH], &recorded->path_hint);
    activity.command = words_get_again(&history->words, name->command, &recorded->command_hint);
    activity.alias = history_word(
        history, aliases_find(&recorder->cgroups->aliases, fields[FIELD_PATH], fields[FIELD_CONTAINER_ID]));
    history_put(history, &activity);
}

static int compare_victims(const void *a, const void *b)
{
    return (int)((const struct blame *)a)->victim - (int)((const struct blame *)b)->victim;
}

void cgroup_activity_tick(struct cgroup_activity *recorder, uint64_t now_ns)
{
    const struct cgroup_slots *slots = &recorder->cgroups->slots;
    struct blame *blames = (struct blame *)recorder->cgroups->culprits.pairs.blames.data;
    size_t n_blames = recorder->cgroups->culprits.pairs.blames.len / sizeof(*blames), next = 0;
    AUTO_FREE uint64_t *running_ns = calloc(slots->n_slots + 1, sizeof(*running_ns));
    uint64_t earlier_tick_ns = recorder->ticked_ns;

    if (!running_ns)
        return;
    recorder->ticked_ns = now_ns;
    add_up_running(&recorder->stalls->runqueues, now_ns, running_ns, slots->n_slots);
    if (n_blames > 0)
        qsort(blames, n_blames, sizeof(*blames), compare_victims);
    FOR_EACH_NAME (name, &slots->names) {
        while (next < n_blames && blames[next].victim < name->number)
            next++;

        size_t first = next;
        while (next < n_blames && blames[next].victim == name->number)
            next++;
        if (name->slot != SLOT_UNKNOWN)
            put_name(recorder, name, next > first ? &blames[first] : &(struct blame){0}, next - first,
                     running_ns[name->slot], earlier_tick_ns);
    }
}
