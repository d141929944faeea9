/* SPDX-License-Identifier: MIT */
#include "exporter/collectors/sched/culprits.h"

#include <sys/param.h>

#include "exporter/base/util.h"
#include "exporter/loader/rows.h"

static const struct ranking_rules rules = {.max_named = 5, .heavy_ns = 10000000};

/* What the other families leave of 7,000 series on a node with 192 CPUs, and how many a cgroup has before culprits. */
#define CGROUP_SERIES_BUDGET 5736
#define SERIES_PER_CGROUP 20

struct newcomer {
    uint64_t ns;
    unsigned slot;
};

int culprits_init(struct culprits *culprits, const struct cgroup_slots *slots, struct health *health)
{
    culprits->victims = calloc(slots->n_slots, sizeof(*culprits->victims));
    if (!culprits->victims)
        return -ENOMEM;
    culprits->slots = slots;
    culprits->n_columns = (uint32_t)MIN(slots->n_slots, CULPRIT_COLUMNS);
    culprits->named_table = health_add_table(health, "culprits", 0);
    return 0;
}

void culprits_free(struct culprits *culprits)
{
    for (size_t i = 0; culprits->victims && i < culprits->slots->n_slots; i++)
        ranking_free(&culprits->victims[i]);
    free(culprits->victims);
    *culprits = (struct culprits){0};
}

static uint64_t take_pair(struct culprits *culprits, size_t victim, size_t column)
{
    __u64 *pair = &culprits->pairs[victim * CULPRIT_COLUMNS + column];

    return counter_read(pair) != 0 ? __atomic_exchange_n(pair, 0, __ATOMIC_RELAXED) : 0;
}

static int heaviest_first(const void *a, const void *b)
{
    uint64_t one = ((const struct newcomer *)a)->ns, other = ((const struct newcomer *)b)->ns;

    return (one < other) - (one > other);
}

/* Once the node's share of series is used up, a new pair needs the place of the lightest of all. */
static bool make_room(struct culprits *culprits, uint64_t ns, uint64_t now_ns)
{
    struct ranking *its_victim = NULL;
    struct ranked *lightest = NULL;

    for (size_t victim = 0; victim < culprits->slots->n_slots; victim++) {
        struct ranked *named = ranking_lightest(&culprits->victims[victim]);

        if (named && (!lightest || named->weight_ns < lightest->weight_ns)) {
            lightest = named;
            its_victim = &culprits->victims[victim];
        }
    }
    if (!lightest || !ranked_is_outweighed(lightest, ns))
        return false;
    ranking_unname(its_victim, lightest, now_ns);
    culprits->named_table->entries--;
    return true;
}

static void rank_victim(struct culprits *culprits, size_t victim, uint64_t *too_light_ns, uint64_t now_ns)
{
    struct ranking *ranking = &culprits->victims[victim];
    struct table_status *table = culprits->named_table;
    struct newcomer newcomers[CULPRIT_COLUMNS];
    size_t n = 0;

    for (unsigned slot = 0; slot < culprits->n_columns; slot++) {
        uint64_t ns = take_pair(culprits, victim, slot);

        if (ns == 0 || ranking_add_named(ranking, &rules, slot, ns, now_ns))
            continue;
        if (ns >= rules.heavy_ns && cgroup_slots_identity(culprits->slots, slot))
            newcomers[n++] = (struct newcomer){ns, slot};
        else
            ranking->rest_ns += ns;
    }

    qsort(newcomers, n, sizeof(*newcomers), heaviest_first);
    for (const struct newcomer *newcomer = newcomers; newcomer < newcomers + n; newcomer++) {
        if (ranking->n_named < rules.max_named && table->entries >= table->capacity &&
            (newcomer->ns <= *too_light_ns || !make_room(culprits, newcomer->ns, now_ns))) {
            *too_light_ns = MAX(*too_light_ns, newcomer->ns);
            ranking->rest_ns += newcomer->ns;
            continue;
        }
        table->entries -= ranking->n_named;
        ranking_offer(ranking, &rules, newcomer->slot, newcomer->ns, now_ns);
        table->entries += ranking->n_named;
    }
}

void culprits_tick(struct culprits *culprits, uint64_t now_ns)
{
    const struct cgroup_slots *slots = culprits->slots;
    uint64_t too_light_ns = 0;

    if (!slots)
        return;

    struct table_status *table = culprits->named_table;
    int64_t n_names = (int64_t)slots->name_table->entries;
    table->capacity = (uint64_t)MAX(CGROUP_SERIES_BUDGET - SERIES_PER_CGROUP * n_names, n_names / 2);
    table->entries = 0;
    for (size_t victim = 0; victim < slots->n_slots; victim++) {
        ranking_age(&culprits->victims[victim], now_ns);
        table->entries += culprits->victims[victim].n_named;
    }
    while (table->entries > table->capacity && make_room(culprits, UINT64_MAX, now_ns))
        ;
    for (size_t victim = 0; victim < slots->n_slots; victim++)
        if (slots->slots[victim].identity)
            rank_victim(culprits, victim, &too_light_ns, now_ns);
}

void culprits_reset(struct culprits *culprits, unsigned slot)
{
    ranking_free(&culprits->victims[slot]);
    for (size_t column = 0; column < culprits->n_columns; column++)
        take_pair(culprits, slot, column);
    for (size_t victim = 0; slot < culprits->n_columns && victim < culprits->slots->n_slots; victim++) {
        culprits->victims[victim].rest_ns += take_pair(culprits, victim, slot);
        ranking_forget(&culprits->victims[victim], slot);
    }
}
