/* SPDX-License-Identifier: MIT */
/*
 * Any cgroup can wait for any other, which is too many series. So each victim has a ranking (base/ranking.h) that names
 * only its heaviest culprits, and the node has a budget for all named pairs together.
 */
#include "exporter/collectors/sched/culprits.h"

#include <bpf/bpf.h>
#include <sys/param.h>

#include "exporter/base/util.h"
#include "exporter/loader/rows.h"

#define HEAVY_NS 10000000

static const struct kind {
    struct ranking_rules rules;
    unsigned first_column;
} kinds[N_CULPRIT_KINDS] = {
    [CULPRIT_CGROUP] = {{.max_named = 5, .heavy_ns = HEAVY_NS}, 0},
    [CULPRIT_FAMILY] = {{.max_named = 3, .heavy_ns = HEAVY_NS}, SLOT_COLUMNS},
};

/* A node with 192 CPUs has at most 8,500 series. This many are left for the cgroups' metrics. */
#define CGROUP_SERIES_BUDGET 7200
/* How many series a cgroup has when none of its culprits is named. */
#define SERIES_PER_CGROUP 25

struct newcomer {
    uint64_t ns;
    unsigned key;
};

static size_t count_rankings(const struct culprits *culprits)
{
    return culprits->slots->n_slots * N_CULPRIT_KINDS;
}

static unsigned count_keys(const struct culprits *culprits, enum culprit_kind kind)
{
    return kind == CULPRIT_FAMILY ? N_FAMILY_NUMBERS : (unsigned)MIN(culprits->slots->n_slots, SLOT_COLUMNS);
}

int culprits_init(struct culprits *culprits, const struct cgroup_slots *slots, struct health *health)
{
    culprits->rankings = calloc(slots->n_slots * N_CULPRIT_KINDS, sizeof(*culprits->rankings));
    if (!culprits->rankings)
        return -ENOMEM;
    culprits->slots = slots;
    strcpy(culprits->family_names[FAMILY_KSOFTIRQD], "ksoftirqd");
    culprits->named_table = health_add_table(health, "culprits", 0);
    culprits->family_table = health_add_table(health, "kernel_families", N_FAMILY_NUMBERS - FAMILY_FIRST_LISTED);
    culprits->unlisted_families = health_loss(health, "family_table_full");
    return 0;
}

void culprits_free(struct culprits *culprits)
{
    for (size_t i = 0; culprits->rankings && i < count_rankings(culprits); i++)
        ranking_free(&culprits->rankings[i]);
    free(culprits->rankings);
    *culprits = (struct culprits){0};
}

static uint64_t take_pair(struct culprits *culprits, size_t victim, size_t column)
{
    __u64 *pair = &culprits->pairs[victim * CULPRIT_COLUMNS + column];

    return counter_read(pair) != 0 ? __atomic_exchange_n(pair, 0, __ATOMIC_RELAXED) : 0;
}

static bool has_name(struct culprits *culprits, enum culprit_kind kind, unsigned key)
{
    if (kind == CULPRIT_CGROUP)
        return cgroup_slots_identity(culprits->slots, key);

    char *name = culprits->family_names[key];
    if (name[0] == '\0')
        bpf_map_lookup_elem(culprits->families_fd, &key, name);
    return name[0] != '\0' && !streq(name, "rest");
}

static int heaviest_first(const void *a, const void *b)
{
    uint64_t one = ((const struct newcomer *)a)->ns, other = ((const struct newcomer *)b)->ns;

    return (one < other) - (one > other);
}

/*
 * Once the node's budget is used up, a new pair must outweigh the lightest named pair of any victim, and replaces it.
 */
static bool make_room(struct culprits *culprits, uint64_t ns, uint64_t now_ns)
{
    struct ranking *its_ranking = NULL;
    struct ranked *lightest = NULL;

    for (size_t i = 0; i < count_rankings(culprits); i++) {
        struct ranked *named = ranking_lightest(&culprits->rankings[i]);

        if (named && (!lightest || named->weight_ns < lightest->weight_ns)) {
            lightest = named;
            its_ranking = &culprits->rankings[i];
        }
    }
    if (!lightest || !ranked_is_outweighed(lightest, ns))
        return false;
    ranking_unname(its_ranking, lightest, now_ns);
    culprits->named_table->entries--;
    return true;
}

/* *too_light_ns is the largest time for which make_room has failed in this tick. Smaller times skip that search. */
static void rank_victim(struct culprits *culprits, size_t victim, enum culprit_kind kind, uint64_t *too_light_ns,
                        uint64_t now_ns)
{
    const struct ranking_rules *rules = &kinds[kind].rules;
    struct ranking *ranking = culprits_of(culprits, victim, kind);
    struct table_status *table = culprits->named_table;
    struct newcomer newcomers[SLOT_COLUMNS];
    size_t n = 0;

    for (unsigned key = 0, n_keys = count_keys(culprits, kind); key < n_keys; key++) {
        uint64_t ns = take_pair(culprits, victim, kinds[kind].first_column + key);

        if (ns == 0 || ranking_add_named(ranking, rules, key, ns, now_ns))
            continue;
        if (ns >= rules->heavy_ns && has_name(culprits, kind, key))
            newcomers[n++] = (struct newcomer){ns, key};
        else
            ranking->rest_ns += ns;
    }

    qsort(newcomers, n, sizeof(*newcomers), heaviest_first);
    for (const struct newcomer *newcomer = newcomers; newcomer < newcomers + n; newcomer++) {
        if (ranking->n_named < rules->max_named && table->entries >= table->capacity &&
            (newcomer->ns <= *too_light_ns || !make_room(culprits, newcomer->ns, now_ns))) {
            *too_light_ns = MAX(*too_light_ns, newcomer->ns);
            ranking->rest_ns += newcomer->ns;
            continue;
        }
        table->entries -= ranking->n_named;
        ranking_offer(ranking, rules, newcomer->key, newcomer->ns, now_ns);
        table->entries += ranking->n_named;
    }
}

void culprits_tick(struct culprits *culprits, uint64_t now_ns)
{
    const struct cgroup_slots *slots = culprits->slots;
    uint64_t too_light_ns = 0;

    if (!slots)
        return;
    culprits->family_table->entries = slots->policy->listed_families;
    culprits->unlisted_families->count = slots->policy->unlisted_families;

    struct table_status *table = culprits->named_table;
    int64_t n_names = (int64_t)slots->name_table->entries;
    table->capacity = (uint64_t)MAX(CGROUP_SERIES_BUDGET - SERIES_PER_CGROUP * n_names, n_names / 2);
    table->entries = 0;
    for (size_t i = 0; i < count_rankings(culprits); i++) {
        ranking_age(&culprits->rankings[i], now_ns);
        table->entries += culprits->rankings[i].n_named;
    }
    while (table->entries > table->capacity && make_room(culprits, UINT64_MAX, now_ns))
        ;
    for (size_t victim = 0; victim < slots->n_slots; victim++)
        for (enum culprit_kind kind = 0; slots->slots[victim].identity && kind < N_CULPRIT_KINDS; kind++)
            rank_victim(culprits, victim, kind, &too_light_ns, now_ns);
}

void culprits_reset(struct culprits *culprits, unsigned slot)
{
    for (enum culprit_kind kind = 0; kind < N_CULPRIT_KINDS; kind++)
        ranking_free(culprits_of(culprits, slot, kind));
    for (size_t column = 0; column < CULPRIT_COLUMNS; column++)
        take_pair(culprits, slot, column);
    for (size_t victim = 0; slot < SLOT_COLUMNS && victim < culprits->slots->n_slots; victim++) {
        struct ranking *ranking = culprits_of(culprits, victim, CULPRIT_CGROUP);

        ranking->rest_ns += take_pair(culprits, victim, slot);
        ranking_forget(ranking, slot);
    }
}
