/* SPDX-License-Identifier: MIT */
/*
 * A key is named (it has a series), remembered (it had one lately), or unknown. Time of a key that is not named goes to
 * the rest. No time ever moves from one total to another, so every total only rises, as a Prometheus counter must.
 *
 * A key earns a name by gaining heavy_ns within one second. If all names are taken, it must also gain more than 1.5
 * times the weight of the lightest named key, whose name it then takes. A weight is a moving average of time gained per
 * second. A key also loses its name after 5 minutes without such a heavy second.
 *
 * When a key loses its name, scrapers still get its series until 5 minutes after its last heavy second (see
 * metrics/lifetime.h). It is then remembered for another 5 minutes, which is as long as Prometheus may still show the
 * series. If it comes back within that time, it continues from its old total, so that no counter reset is seen.
 */
#include "exporter/base/ranking.h"

#include <stdlib.h>
#include <sys/param.h>

/* Each second a weight loses 1/16 of itself, so it averages over about the last 16 seconds. */
#define WEIGHT_SHIFT 4

/* Named and remembered entries together are limited to this many per name. That bounds how fast series can churn. */
#define ENTRIES_PER_NAME 32

/* The limit is this many times higher for a key that outweighs all the named ones together by a clear margin. */
#define RESERVE_FACTOR 2

void ranking_free(struct ranking *ranking)
{
    free(ranking->entries);
    *ranking = (struct ranking){0};
}

static void swap(struct ranked *a, struct ranked *b)
{
    struct ranked held = *a;

    *a = *b;
    *b = held;
}

void ranking_unname(struct ranking *ranking, struct ranked *named, uint64_t now_ns)
{
    named->life.ended_ns = now_ns;
    named->life.lingers_until_ns = named->heavy_at_ns + RANKING_QUIET_NS;
    swap(named, &ranking->entries[--ranking->n_named]);
}

void ranking_age(struct ranking *ranking, uint64_t now_ns)
{
    for (size_t i = ranking->n_entries; i-- > 0;) {
        struct ranked *entry = &ranking->entries[i];

        entry->weight_ns -= entry->weight_ns >> WEIGHT_SHIFT;
        if (now_ns <
            MAX(entry->heavy_at_ns, MAX(entry->life.ended_ns, entry->life.lingers_until_ns)) + RANKING_QUIET_NS)
            continue;
        if (i < ranking->n_named)
            ranking_unname(ranking, entry, now_ns);
        else
            *entry = ranking->entries[--ranking->n_entries];
    }
}

static struct ranked *find(const struct ranking *ranking, size_t first, size_t end, uint64_t key)
{
    for (size_t i = first; i < end; i++)
        if (ranking->entries[i].key == key)
            return &ranking->entries[i];
    return NULL;
}

struct ranked *ranking_find_named(const struct ranking *ranking, uint64_t key)
{
    return find(ranking, 0, ranking->n_named, key);
}

bool ranked_show(const struct ranked *ranked, const struct viewer *viewer, wide_t *ret_ns)
{
    enum showing showing = lifetime_showing(&ranked->life, viewer);

    *ret_ns = showing_value(showing, ranked->resumed_total_ns, ranked->total_ns);
    return showing != SHOW_NOTHING;
}

bool ranking_add_named(struct ranking *ranking, const struct ranking_rules *rules, uint64_t key, uint64_t ns,
                       uint64_t now_ns)
{
    struct ranked *named = ranking_find_named(ranking, key);

    if (!named)
        return false;
    named->total_ns += ns;
    named->weight_ns += ns >> WEIGHT_SHIFT;
    if (ns >= rules->heavy_ns)
        named->heavy_at_ns = now_ns;
    return true;
}

struct ranked *ranking_lightest(const struct ranking *ranking)
{
    struct ranked *lightest = NULL;

    for (size_t i = 0; i < ranking->n_named; i++)
        if (!lightest || ranking->entries[i].weight_ns < lightest->weight_ns)
            lightest = &ranking->entries[i];
    return lightest;
}

/* Without the margin, two keys of equal weight would keep taking the name from each other. */
bool ranked_is_outweighed(const struct ranked *ranked, uint64_t ns)
{
    return ns > ranked->weight_ns + ranked->weight_ns / 2;
}

static bool may_remember(const struct ranking *ranking, const struct ranking_rules *rules, uint64_t ns)
{
    uint64_t named_ns = 0;

    for (size_t i = 0; i < ranking->n_named; i++)
        named_ns += ranking->entries[i].weight_ns;
    return ranking->n_entries <
           rules->max_named * ENTRIES_PER_NAME * (ns > named_ns + 5 * rules->heavy_ns ? RESERVE_FACTOR : 1);
}

static bool make_room(struct ranking *ranking, const struct ranking_rules *rules, uint64_t key, uint64_t ns,
                      uint64_t now_ns)
{
    struct ranked *lightest = ranking_lightest(ranking);
    bool is_full = ranking->n_named == rules->max_named;

    if (ns < rules->heavy_ns || (is_full && !ranked_is_outweighed(lightest, ns)))
        return false;
    if (!find(ranking, ranking->n_named, ranking->n_entries, key)) {
        if (!may_remember(ranking, rules, ns))
            return false;

        struct ranked *entries = reallocarray(ranking->entries, ranking->n_entries + 1, sizeof(*entries));
        if (!entries)
            return false;
        entries[ranking->n_entries++] = (struct ranked){.key = key};
        ranking->entries = entries;
    }
    if (is_full)
        ranking_unname(ranking, ranking_lightest(ranking), now_ns);
    return true;
}

void ranking_offer(struct ranking *ranking, const struct ranking_rules *rules, uint64_t key, uint64_t ns,
                   uint64_t now_ns)
{
    if (!make_room(ranking, rules, key, ns, now_ns)) {
        ranking->rest_ns += ns;
        return;
    }

    struct ranked *named = &ranking->entries[ranking->n_named];
    swap(named, find(ranking, ranking->n_named, ranking->n_entries, key));
    ranking->n_named++;
    named->resumed_total_ns = named->total_ns;
    named->total_ns += ns;
    named->weight_ns = ns;
    named->heavy_at_ns = now_ns;
    lifetime_begin(&named->life, now_ns);
}

void ranking_forget(struct ranking *ranking, uint64_t key)
{
    struct ranked *entry = ranking_find_named(ranking, key);

    if (entry)
        ranking_unname(ranking, entry, 0);
    entry = find(ranking, ranking->n_named, ranking->n_entries, key);
    if (entry)
        *entry = ranking->entries[--ranking->n_entries];
}
