/* SPDX-License-Identifier: MIT */
#pragma once

#include <stddef.h>

#define SUGGESTIONS_MAX 3
#define SUGGESTION_LEN 128

/* The names nearest to a misspelt one, best first. Set `typed`, offer every known name, then read `names`. */
struct suggestions {
    const char *typed;
    size_t n;
    char names[SUGGESTIONS_MAX][SUGGESTION_LEN];
    size_t distances[SUGGESTIONS_MAX];
};

/* Ignores a name that is too far off to help. */
void suggestions_offer(struct suggestions *suggestions, const char *name);
