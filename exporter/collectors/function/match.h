/* SPDX-License-Identifier: MIT */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "exporter/base/error.h"
#include "exporter/base/suggest.h"

#define MATCH_NAME_LEN 512
#define MATCH_CANDIDATES_MAX 6

struct candidate {
    char name[MATCH_NAME_LEN];
    char module[64];   /* empty outside the kernel's modules */
    uint64_t position; /* tells two functions of one name from one function that is listed twice */
    bool is_ifunc, is_entry;
};

/* Finds the one symbol that a name stands for. Set nearest.typed, offer every symbol, then choose. */
struct match {
    struct suggestions nearest;
    size_t n_exact, n_clones;
    struct candidate exact[MATCH_CANDIDATES_MAX], clones[MATCH_CANDIDATES_MAX];
};

/* Returns the candidate that the symbol became, for the caller to complete, or NULL. */
struct candidate *match_offer(struct match *match, const char *name, uint64_t position);

/* Then it is worth offering every name to `nearest` too, which is slow. */
static inline bool match_is_unknown(const struct match *match)
{
    return match->nearest.typed && match->n_exact + match->n_clones == 0;
}

/* `where` completes "no function X in ...". Warns where the choice leaves out the compiler's copies. */
int match_choose(const struct match *match, const char *where, struct candidate *ret, struct error *error);
