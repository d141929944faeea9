/* SPDX-License-Identifier: MIT */
/*
 * Any cgroup can wait for any other, which is too many series. So each victim has a ranking (base/ranking.h) that names
 * only its heaviest culprits, and the node has a budget for all those series together. The budget is shared like this:
 *
 * - An eighth is kept for series that have ended but that a scraper may not have seen yet. Ended series linger beyond
 *   that only while the budget has room.
 * - Of the remainder, up to three quarters are kept for each victim's first culprit. Further culprits, and families of
 *   kernel threads, are extras.
 * - Where a part is used up, a newcomer must outweigh the lightest series in it, and replaces that.
 *
 * The budget is what the names leave over. So once half of it is used, names whose cgroups have gone end early.
 */
#include "exporter/collectors/sched/culprits.h"

#include <bpf/bpf.h>
#include <sys/param.h>

#include "exporter/base/clock.h"
#include "exporter/base/log.h"
#include "exporter/base/util.h"

#define HEAVY_NS 10000000ULL

static const struct ranking_rules rules[N_CULPRIT_KINDS] = {
    [CULPRIT_CGROUP] = {.max_named = 5, .heavy_ns = HEAVY_NS},
    [CULPRIT_FAMILY] = {.max_named = 3, .heavy_ns = HEAVY_NS},
};

/* A node with 192 CPUs and BUDGET_NAMES named cgroups has at most 8,500 series. This many are left for the cgroups. */
#define CGROUP_SERIES_BUDGET 7200
#define BUDGET_NAMES 280
#define SERIES_PER_CGROUP 25 /* when none of its culprits is named */
#define CULPRITS_PER_FURTHER_NAME 3

/* The state of the budget during one tick. */
struct budget {
    const struct cgroup_names *names;
    uint64_t now_ns;
    int64_t n_named, n_extras, n_just_ended, n_lingering;
    int64_t max_series, max_named, max_extras;
    uint64_t too_light_ns[2]; /* for first culprits and for extras: the most time that has failed to replace a series */
};

void culprits_init(struct culprits *culprits, const struct cgroup_slots *slots, struct health *health)
{
    culprits->slots = slots;
    strcpy(culprits->family_names[FAMILY_KSOFTIRQD], "ksoftirqd");
    culprits->named_table = health_add_table(health, "culprits", 0);
    culprits->family_table = health_add_table(health, "kernel_families", N_FAMILY_NUMBERS - FAMILY_FIRST_LISTED);
    culprits->unlisted_families = health_loss(health, "family_table_full");
    culprits->unlisted_pairs = health_loss(health, "culprit_table_full");
    culprits->refused = health_loss(health, "culprit_names_full");
}

void culprits_free(struct culprits *culprits)
{
    buf_free(&culprits->pairs.blames);
}

static int64_t count_extras(const struct ranking *ranking, enum culprit_kind kind)
{
    return (int64_t)ranking->n_named - (kind == CULPRIT_CGROUP && ranking->n_named > 0);
}

/* Adds a ranking's series to the budget, or with a sign of -1 takes them out. */
static void tally(struct budget *budget, const struct ranking *ranking, enum culprit_kind kind, int64_t sign)
{
    budget->n_named += sign * (int64_t)ranking->n_named;
    budget->n_extras += sign * count_extras(ranking, kind);
    for (size_t i = ranking->n_named; i < ranking->n_entries; i++) {
        const struct lifetime *life = &ranking->entries[i].life;

        if (budget->now_ns - life->ended_ns < SCRAPED_WITHIN_NS)
            budget->n_just_ended += sign;
        else if (life->lingers_until_ns > budget->now_ns)
            budget->n_lingering += sign;
    }
}

/* Ends the lightest series, of all or of the extras and those in `own`, if `ns` outweighs it. */
static bool end_lightest(struct budget *budget, bool extras_only, const struct ranking *own, uint64_t ns)
{
    struct ranking *its_ranking = NULL;
    struct ranked *lightest = NULL;
    enum culprit_kind its_kind = CULPRIT_CGROUP;

    FOR_EACH_NAME (victim, budget->names) {
        for (enum culprit_kind kind = 0; victim->totals && kind < N_CULPRIT_KINDS; kind++) {
            struct ranking *ranking = &victim->totals->culprits[kind];
            struct ranked *named = ranking_lightest(ranking);

            if (!named || (extras_only && ranking != own && count_extras(ranking, kind) == 0) ||
                (lightest && named->weight_ns >= lightest->weight_ns))
                continue;
            lightest = named;
            its_ranking = ranking;
            its_kind = kind;
        }
    }
    if (!lightest || !ranked_is_outweighed(lightest, ns))
        return false;
    tally(budget, its_ranking, its_kind, -1);
    ranking_unname(its_ranking, lightest, budget->now_ns);
    tally(budget, its_ranking, its_kind, 1);
    return true;
}

/* The culprit that an alert would have to name. */
static bool dominates(const struct ranking *ranking, const struct blame *blame)
{
    uint64_t named_ns = 0;

    for (size_t i = 0; i < ranking->n_named; i++)
        named_ns += ranking->entries[i].weight_ns;
    return blame->ns >= 10 * HEAVY_NS && blame->ns > named_ns;
}

static void count_refusal(struct culprits *culprits, const struct blame *blame)
{
    if (culprits->refused->count++ == 0)
        log_warn("more culprits come and go than there are series for, so some count as \"rest\"; merge short jobs "
                 "with --cgroup.merge",
                 "victim", culprits->slots->names.by_number[blame->victim]->identity->fields[FIELD_CGROUP]);
}

static bool make_room(struct budget *budget, const struct ranking *ranking, const struct blame *blame)
{
    bool is_extra = blame->kind != CULPRIT_CGROUP || ranking->n_named > 0;
    uint64_t *too_light_ns = &budget->too_light_ns[is_extra];
    const struct ranked *own_lightest = ranking_lightest(ranking);

    /* The last sixteenth is for dominant culprits, so that others that come and go cannot keep them out. */
    if (budget->n_named + budget->n_just_ended >=
        budget->max_series - (dominates(ranking, blame) ? 0 : budget->max_series / 16))
        return false;
    if (ranking->n_named == rules[blame->kind].max_named ||
        (budget->n_named < budget->max_named && (!is_extra || budget->n_extras < budget->max_extras)))
        return true;
    if (blame->ns <= *too_light_ns && !(own_lightest && ranked_is_outweighed(own_lightest, blame->ns)))
        return false;
    if (end_lightest(budget, is_extra, ranking, blame->ns))
        return true;
    *too_light_ns = MAX(*too_light_ns, blame->ns);
    return false;
}

const char *culprits_family_name(struct culprits *culprits, uint32_t family)
{
    char *name = culprits->family_names[family];

    if (name[0] == '\0')
        bpf_map_lookup_elem(culprits->families_fd, &family, name);
    return name[0] != '\0' && !streq(name, "rest") ? name : NULL;
}

static bool has_name(struct culprits *culprits, const struct blame *blame)
{
    if (blame->kind == CULPRIT_FAMILY)
        return culprits_family_name(culprits, blame->key);

    const struct cgroup_name *name = blame->key != NO_CULPRIT ? culprits->slots->names.by_number[blame->key] : NULL;
    return name && lifetime_is_open(&name->life);
}

/* Ages the rankings, and counts their series. */
static struct budget open_budget(const struct cgroup_slots *slots, uint64_t now_ns)
{
    int64_t n_names = (int64_t)slots->name_table->entries, n_further = MAX(n_names - BUDGET_NAMES, 0);
    struct budget budget = {&slots->names, now_ns};

    budget.max_series =
        CGROUP_SERIES_BUDGET - SERIES_PER_CGROUP * (n_names - n_further) + CULPRITS_PER_FURTHER_NAME * n_further;
    budget.max_named = budget.max_series - budget.max_series / 8;
    budget.max_extras = budget.max_named - MIN(n_names, budget.max_named * 3 / 4);
    FOR_EACH_NAME (victim, &slots->names) {
        for (enum culprit_kind kind = 0; victim->totals && kind < N_CULPRIT_KINDS; kind++) {
            struct ranking *ranking = &victim->totals->culprits[kind];

            ranking_age(ranking, now_ns);
            /* A culprit whose cgroup has gone is the first to give way. */
            for (size_t i = 0; kind == CULPRIT_CGROUP && i < ranking->n_named; i++)
                if (slots->names.by_number[ranking->entries[i].key]->dead_since_ns != 0)
                    ranking->entries[i].weight_ns = 0;
            tally(&budget, ranking, kind, 1);
        }
    }
    while (budget.n_named > budget.max_named && end_lightest(&budget, budget.n_extras > 0, NULL, UINT64_MAX))
        ;
    return budget;
}

static void stop_lingering(const struct cgroup_names *names)
{
    FOR_EACH_NAME (victim, names)
        for (enum culprit_kind kind = 0; victim->totals && kind < N_CULPRIT_KINDS; kind++)
            for (size_t i = 0; i < victim->totals->culprits[kind].n_entries; i++)
                victim->totals->culprits[kind].entries[i].life.lingers_until_ns = 0;
}

static int compare_pairs(const void *a, const void *b)
{
    return memcmp(a, b, offsetof(struct blame, key) + sizeof(uint32_t));
}

static int heaviest_first(const void *a, const void *b)
{
    uint64_t one = ((const struct blame *)a)->ns, other = ((const struct blame *)b)->ns;

    return (one < other) - (one > other);
}

static struct ranking *ranking_of(const struct cgroup_names *names, const struct blame *blame)
{
    const struct cgroup_name *victim = names->by_number[blame->victim];

    return victim && victim->totals ? &victim->totals->culprits[blame->kind] : NULL;
}

/* Adds the time of named culprits and of light ones. Moves the others to the front, and returns their number. */
static size_t add_known(struct culprits *culprits, struct blame *blames, size_t n, uint64_t now_ns)
{
    const struct cgroup_names *names = &culprits->slots->names;
    size_t n_left = 0;

    if (n > 0 && culprits->pairs.may_repeat)
        qsort(blames, n, sizeof(*blames), compare_pairs);
    for (size_t i = 0; i < n; i++) {
        struct blame *blame = &blames[i];
        struct ranking *ranking = ranking_of(names, blame);

        if (i + 1 < n && compare_pairs(blame, blame + 1) == 0)
            blame[1].ns += blame->ns;
        else if (!ranking || ranking_add_named(ranking, &rules[blame->kind], blame->key, blame->ns, now_ns))
            continue;
        else if (blame->ns >= HEAVY_NS && has_name(culprits, blame) &&
                 lifetime_is_open(&names->by_number[blame->victim]->life))
            blames[n_left++] = *blame;
        else
            ranking->rest_ns += blame->ns;
    }
    return n_left;
}

void culprits_tick(struct culprits *culprits, uint64_t now_ns)
{
    const struct cgroup_slots *slots = culprits->slots;
    struct budget budget = open_budget(slots, now_ns);

    culprits->family_table->entries = slots->tree.policy->listed_families;
    culprits->unlisted_families->count = slots->tree.policy->unlisted_families;
    culprits->unlisted_pairs->count = slots->tree.policy->unlisted_pairs;

    struct blame *blames = (struct blame *)culprits->pairs.blames.data;
    size_t n = add_known(culprits, blames, culprits->pairs.blames.len / sizeof(*blames), now_ns);
    if (n > 0)
        qsort(blames, n, sizeof(*blames), heaviest_first);
    for (size_t i = 0; i < n; i++) {
        const struct blame *blame = &blames[i];
        struct ranking *ranking = ranking_of(&slots->names, blame);

        if (ranking_add_named(ranking, &rules[blame->kind], blame->key, blame->ns, now_ns))
            continue;
        if (!make_room(&budget, ranking, blame)) {
            if (dominates(ranking, blame))
                count_refusal(culprits, blame);
            ranking->rest_ns += blame->ns;
            continue;
        }
        tally(&budget, ranking, blame->kind, -1);
        ranking_offer(ranking, &rules[blame->kind], blame->key, blame->ns, now_ns);
        tally(&budget, ranking, blame->kind, 1);
    }
    buf_free(&culprits->pairs.blames);
    culprits->pairs.may_repeat = false;

    int64_t n_spare = budget.max_series - budget.n_named - budget.n_just_ended - budget.n_lingering;
    if (n_spare < 0)
        stop_lingering(&slots->names);
    culprits->n_spare_series = (size_t)MAX(n_spare, 0);
    culprits->named_table->capacity = (uint64_t)budget.max_series;
    culprits->named_table->entries = (uint64_t)(budget.n_named + budget.n_just_ended);
}

bool culprits_need_room(const struct culprits *culprits)
{
    uint64_t n_alive = 0;

    if (culprits->named_table->entries <= culprits->named_table->capacity / 2)
        return false;
    FOR_EACH_NAME (name, &culprits->slots->names)
        n_alive += lifetime_is_open(&name->life) && name->dead_since_ns == 0;
    return n_alive < BUDGET_NAMES;
}

void culprits_close(struct culprits *culprits, const struct cgroup_name *name, uint64_t now_ns)
{
    for (enum culprit_kind kind = 0; kind < N_CULPRIT_KINDS; kind++) {
        struct ranking *own = &name->totals->culprits[kind];

        while (own->n_named > 0)
            ranking_unname(own, own->entries, now_ns);
        for (size_t i = 0; i < own->n_entries; i++)
            own->entries[i].life.lingers_until_ns = 0;
    }
    FOR_EACH_NAME (victim, &culprits->slots->names) {
        struct ranking *ranking = victim->totals ? &victim->totals->culprits[CULPRIT_CGROUP] : NULL;
        struct ranked *named = ranking ? ranking_find_named(ranking, name->number) : NULL;

        if (named)
            ranking_unname(ranking, named, now_ns);
    }
}

void culprits_forget(struct culprits *culprits, const struct cgroup_name *name)
{
    FOR_EACH_NAME (victim, &culprits->slots->names)
        if (victim->totals)
            ranking_forget(&victim->totals->culprits[CULPRIT_CGROUP], name->number);
    for (enum culprit_kind kind = 0; kind < N_CULPRIT_KINDS; kind++)
        ranking_free(&name->totals->culprits[kind]);
}
