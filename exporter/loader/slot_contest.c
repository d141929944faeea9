/* SPDX-License-Identifier: MIT */
/*
 * Any newcomer that has run may take the slot of a name that has never run, that is dead, or that is idle, in that
 * order. The slot of a name that is in use changes hands in three cases:
 *
 * - The newcomer has clearly more demand for CPU time than the incumbent.
 * - The newcomer is needed: it is a guest or pod that stands in for cgroups without a slot, or a merged name.
 * - The newcomer is established, and young names hold more than their share.
 *
 * A name is young for its first 30 s, and established after that. Busy young names may push others out of only a
 * quarter of the slots, so that a stream of short jobs cannot crowd out the services.
 */
#include "exporter/loader/slot_contest.h"

#include <stdlib.h>
#include <sys/param.h>

#include "exporter/base/clock.h"

#define YOUNG_SHARE_DIVISOR 4

/* Per second. A smaller difference in demand is not worth a change of series. */
#define MARGIN_NS (NS_PER_SECOND / 100)

/* Per second. A name with this much demand is a match for a needed one. */
#define BUSY_NS (NS_PER_SECOND / 10)

enum newcomer_kind {
    NEWCOMER_NEEDED,
    NEWCOMER_YOUNG,
    NEWCOMER_ESTABLISHED,
};

enum standing {
    STANDING_UNUSED,
    STANDING_DEAD,
    STANDING_IDLE,
    STANDING_IN_USE,
    STANDING_NEEDED,
};

static bool is_idle(const struct cgroup_name *name, uint64_t now_ns)
{
    return name->ran_ns == 0 || now_ns - name->ran_ns >= NAME_IDLE_NS;
}

bool contest_admits(const struct cgroup_name *name, uint64_t now_ns)
{
    return name->is_ripe && name->dead_since_ns == 0 && (name->is_needed || !name->is_standby) &&
           !is_idle(name, now_ns);
}

bool contest_can_spare(const struct cgroup_name *incumbent)
{
    return incumbent->dead_since_ns != 0 ||
           (!lifetime_is_open(&incumbent->life) && !incumbent->is_heir && incumbent->ran_ns == 0);
}

static enum standing standing_of(const struct cgroup_name *incumbent, uint64_t now_ns)
{
    if (contest_can_spare(incumbent))
        return lifetime_is_open(&incumbent->life) ? STANDING_DEAD : STANDING_UNUSED;
    if (is_idle(incumbent, now_ns))
        return STANDING_IDLE;
    return incumbent->is_needed ? STANDING_NEEDED : STANDING_IN_USE;
}

static int compare(uint64_t one, uint64_t other)
{
    return (one > other) - (one < other);
}

static int compare_incumbents(const void *a, const void *b, void *now_ns)
{
    const struct cgroup_name *one = *(struct cgroup_name *const *)a, *other = *(struct cgroup_name *const *)b;

    return compare(standing_of(one, *(uint64_t *)now_ns), standing_of(other, *(uint64_t *)now_ns))
               ?: compare(one->dead_since_ns, other->dead_since_ns)
                      ?: compare(one->demand.per_second_ns, other->demand.per_second_ns)
                             ?: compare(other->number, one->number);
}

static int compare_newcomers(const void *a, const void *b)
{
    const struct cgroup_name *one = *(struct cgroup_name *const *)a, *other = *(struct cgroup_name *const *)b;

    if (one->is_needed != other->is_needed)
        return one->is_needed ? -1 : 1;
    return compare(other->demand.per_second_ns, one->demand.per_second_ns) ?: compare(one->number, other->number);
}

void contest_sort_newcomers(struct cgroup_name **names, size_t n)
{
    if (n > 0)
        qsort(names, n, sizeof(struct cgroup_name *), compare_newcomers);
}

void contest_begin(struct contest *contest)
{
    if (contest->n_incumbents > 0)
        qsort_r(contest->incumbents, contest->n_incumbents, sizeof(struct cgroup_name *), compare_incumbents,
                &contest->now_ns);
}

/* Without a wide margin, two names of about equal demand would keep taking the slot from each other. */
static bool outweighs(const struct cgroup_name *one, const struct cgroup_name *other)
{
    return one->demand.per_second_ns > 2 * other->demand.per_second_ns + MARGIN_NS;
}

static size_t young_share(const struct contest *contest)
{
    return MAX(contest->n_slots / YOUNG_SHARE_DIVISOR, 1);
}

/* With `heavier_than`, only those that outweigh that name count. */
static size_t count_young(const struct contest *contest, const struct cgroup_name *heavier_than)
{
    size_t n = 0;

    for (size_t i = 0; i < contest->n_incumbents; i++)
        n += cgroup_name_is_young(contest->incumbents[i], contest->now_ns) &&
             (!heavier_than || outweighs(contest->incumbents[i], heavier_than));
    return n;
}

static bool wins(const struct contest *contest, const struct cgroup_name *newcomer, enum newcomer_kind kind,
                 const struct cgroup_name *incumbent, bool young_are_too_many)
{
    enum standing standing = standing_of(incumbent, contest->now_ns);

    if (standing < STANDING_IN_USE)
        return true;
    if (kind == NEWCOMER_NEEDED)
        return standing != STANDING_NEEDED && (incumbent->has_fallback || incumbent->demand.per_second_ns < BUSY_NS);
    if (standing == STANDING_NEEDED && newcomer->demand.per_second_ns < BUSY_NS)
        return false;
    if (kind == NEWCOMER_YOUNG)
        return outweighs(newcomer, incumbent) && count_young(contest, incumbent) < young_share(contest);
    return outweighs(newcomer, incumbent) ||
           (young_are_too_many && standing != STANDING_NEEDED && cgroup_name_is_young(incumbent, contest->now_ns));
}

struct cgroup_name *contest_enter(struct contest *contest, struct cgroup_name *newcomer)
{
    enum newcomer_kind kind = cgroup_name_is_young(newcomer, contest->now_ns) ? NEWCOMER_YOUNG : NEWCOMER_ESTABLISHED;

    kind = newcomer->is_needed ? NEWCOMER_NEEDED : kind;
    if (contest->is_closed[kind])
        return NULL;

    bool young_are_too_many = count_young(contest, NULL) > young_share(contest);
    for (size_t i = 0; i < contest->n_incumbents; i++) {
        struct cgroup_name *incumbent = contest->incumbents[i];

        if (incumbent->is_heir)
            continue;
        if (wins(contest, newcomer, kind, incumbent, young_are_too_many)) {
            contest->incumbents[i] = newcomer;
            newcomer->is_heir = true;
            return incumbent;
        }
        if (kind == NEWCOMER_YOUNG) /* it may challenge only the lightest, or it would displace another busy one */
            break;
    }
    contest->is_closed[kind] = true;
    return NULL;
}
