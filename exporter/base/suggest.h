/* SPDX-License-Identifier: MIT */
/* Finds the known names that are closest to a misspelt one, for "did you mean" messages. */
#pragma once

#include <stddef.h>

#define SUGGESTIONS_MAX 3
#define SUGGESTION_LEN 128

/* Set `typed`, offer every known name, and then read `names`, which has the best first. */
struct suggestions {
    const char *typed;
    size_t n;
    char names[SUGGESTIONS_MAX][SUGGESTION_LEN];
    size_t distances[SUGGESTIONS_MAX];
};

/* Ignores a name that is too far off to help. */
void suggestions_offer(struct suggestions *suggestions, const char *name);
