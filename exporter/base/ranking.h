/* SPDX-License-Identifier: MIT */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/*
 * Names the few heaviest of many keys, and sums all others as the rest. Every total only rises: a key that loses its
 * name is remembered, and goes on from where it was if it comes back before its old series has gone stale.
 */

#define RANKING_QUIET_NS (300 * 1000000000ULL)

struct ranked {
    uint64_t key;
    uint64_t total_ns;
    uint64_t weight_ns; /* a moving average of its time per second */
    uint64_t since_ns;  /* while named, its last heavy second; after that, when it lost the name */
};

struct ranking {
    uint64_t rest_ns;
    size_t n_named, n_entries; /* the named come first */
    struct ranked *entries;
};

struct ranking_rules {
    size_t max_named;
    uint64_t heavy_ns; /* per second, to earn a name and to keep it */
};

void ranking_free(struct ranking *ranking);

/* Begins a second: ages the weights and drops what has been quiet. */
void ranking_age(struct ranking *ranking, uint64_t now_ns);

/* Adds one second's time of a key that has a name. Returns false, having added nothing, for any other. */
bool ranking_add_named(struct ranking *ranking, const struct ranking_rules *rules, uint64_t key, uint64_t ns,
                       uint64_t now_ns);

/* Adds one second's time of a key without a name, naming it if it is heavy enough. Offer the heaviest first. */
void ranking_offer(struct ranking *ranking, const struct ranking_rules *rules, uint64_t key, uint64_t ns,
                   uint64_t now_ns);

/* NULL if none is named. */
struct ranked *ranking_lightest(const struct ranking *ranking);

/* Whether a newcomer with one second of `ns` should take this one's place. */
bool ranked_is_outweighed(const struct ranked *ranked, uint64_t ns);

void ranking_unname(struct ranking *ranking, struct ranked *named, uint64_t now_ns);

/* For a key that will mean something else from now on. */
void ranking_forget(struct ranking *ranking, uint64_t key);
