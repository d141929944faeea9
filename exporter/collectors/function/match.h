/* SPDX-License-Identifier: MIT */
/* Picks the one symbol that a function's name stands for, allowing for compilers' renamed copies (clones). */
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
    uint64_t position; /* tells two functions with one name from one function that is listed twice */
    bool is_ifunc, is_entry;
};

/* Set nearest.typed to the name, offer every symbol, and then call match_choose. */
struct match {
    struct suggestions nearest;
    size_t n_exact, n_clones;
    struct candidate exact[MATCH_CANDIDATES_MAX], clones[MATCH_CANDIDATES_MAX];
};

/* If the symbol matches, returns its new candidate, whose other fields the caller fills in. Otherwise NULL. */
struct candidate *match_offer(struct match *match, const char *name, uint64_t position);

/* Whether nothing has matched. Only then is it worth offering every name to `nearest`, which is slow. */
static inline bool match_is_unknown(const struct match *match)
{
    return match->nearest.typed && match->n_exact + match->n_clones == 0;
}

/* `where` completes "no function X in ...". Warns where the choice leaves out the compiler's copies. */
int match_choose(const struct match *match, const char *where, struct candidate *ret, struct error *error);
