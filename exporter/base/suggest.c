/* SPDX-License-Identifier: MIT */
#include "exporter/base/suggest.h"

#include <sys/param.h>

#include "exporter/base/util.h"

static size_t edit_distance(const char *a, const char *b, size_t b_len)
{
    size_t row[SUGGESTION_LEN];

    for (size_t j = 0; j <= b_len; j++)
        row[j] = j;
    for (; *a; a++) {
        size_t diagonal = row[0]++;

        for (size_t j = 1; j <= b_len; j++) {
            size_t replace = diagonal + (*a != b[j - 1]);

            diagonal = row[j];
            row[j] = MIN(replace, MIN(row[j], row[j - 1]) + 1);
        }
    }
    return row[b_len];
}

void suggestions_offer(struct suggestions *suggestions, const char *name)
{
    size_t len = strlen(name), typed_len = strlen(suggestions->typed);
    size_t limit = 2 + typed_len / 4;

    if (len >= SUGGESTION_LEN)
        return;

    /* A name that contains the typed text is a fair guess, however much longer it is. */
    bool contains = typed_len >= 4 && strstr(name, suggestions->typed);
    if (!contains && MAX(len, typed_len) - MIN(len, typed_len) > limit)
        return;
    size_t distance = edit_distance(suggestions->typed, name, len);
    if (distance > limit && !contains)
        return;

    size_t at = 0;
    for (; at < suggestions->n && suggestions->distances[at] <= distance; at++)
        if (streq(suggestions->names[at], name))
            return;
    if (at == SUGGESTIONS_MAX)
        return;
    suggestions->n = MIN(suggestions->n + 1, SUGGESTIONS_MAX);
    for (size_t i = suggestions->n - 1; i > at; i--) {
        memcpy(suggestions->names[i], suggestions->names[i - 1], SUGGESTION_LEN);
        suggestions->distances[i] = suggestions->distances[i - 1];
    }
    memcpy(suggestions->names[at], name, len + 1);
    suggestions->distances[at] = distance;
}
