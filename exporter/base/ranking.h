/* SPDX-License-Identifier: MIT */
/*
 * Gives series of their own to the few keys with the most time, and sums the time of all others as the rest. It caps
 * labels that have no natural limit, such as culprits and blocking sites. ranking.c explains the rules.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "metrics/lifetime.h"

#define RANKING_QUIET_NS (300 * 1000000000ULL)

struct ranked {
    uint64_t key;
    wide_t total_ns;
    wide_t resumed_total_ns; /* its total when it last got its name back */
    uint64_t weight_ns;      /* a moving average of the time that it gains per second */
    uint64_t heavy_at_ns;    /* when it last gained heavy_ns in a second */
    struct lifetime life;    /* of its series, which is open while it is named */
};

struct ranking {
    wide_t rest_ns;
    size_t n_named, n_entries; /* the named entries come first, then the remembered ones */
    struct ranked *entries;
};

struct ranking_rules {
    size_t max_named;
    uint64_t heavy_ns; /* the time that a key must gain in one second to earn a name, or to renew it */
};

void ranking_free(struct ranking *ranking);

/* Call once a second, before adding time. It decays the weights, and expires entries after RANKING_QUIET_NS. */
void ranking_age(struct ranking *ranking, uint64_t now_ns);

/* Adds the time that a named key gained in the last second. For any other key it adds nothing and returns false. */
bool ranking_add_named(struct ranking *ranking, const struct ranking_rules *rules, uint64_t key, uint64_t ns,
                       uint64_t now_ns);

/* Adds the last second's time of an unnamed key, and names the key if it qualifies. Offer the heaviest first. */
void ranking_offer(struct ranking *ranking, const struct ranking_rules *rules, uint64_t key, uint64_t ns,
                   uint64_t now_ns);

/* The named entry with the least weight, or NULL if there is none. */
struct ranked *ranking_lightest(const struct ranking *ranking);

/* Whether a key that gained `ns` in the last second should take this entry's name. */
bool ranked_is_outweighed(const struct ranked *ranked, uint64_t ns);

/* Takes an entry's name away but remembers its total. This moves entries within the array. */
void ranking_unname(struct ranking *ranking, struct ranked *named, uint64_t now_ns);

/* The named entry that has this key, or NULL. */
struct ranked *ranking_find_named(const struct ranking *ranking, uint64_t key);

/* Whether a viewer gets this entry's series, and if so with which value. */
bool ranked_show(const struct ranked *ranked, const struct viewer *viewer, wide_t *ret_ns);

/* Drops a key and its total, for when the key is about to be reused for something else. */
void ranking_forget(struct ranking *ranking, uint64_t key);
