/* SPDX-License-Identifier: MIT */
/* The memory that a profile owns, and chiefly its string table, in which each text is stored once and has a number. */
#include "exporter/collectors/stacks/profile.h"

#include <poll.h>
#include <search.h>

#include "exporter/base/util.h"
#include "metrics/text.h"

/* A string's number lies just before its text. */
struct string {
    uint32_t number;
    char text[];
};

static struct string *string_of(const void *text)
{
    return (struct string *)((const char *)text - offsetof(struct string, text));
}

uint32_t profile_intern(struct profile *profile, const char *text)
{
    AUTO_BUF clean = {0};

    if (profile->strings.len == 0)
        buf_put(&profile->strings, &(char *){NULL}, sizeof(char *));
    text_put_clean(&clean, text);
    /* Folded text separates frames with semicolons, so a name must not contain one. */
    for (char *at = clean.data; clean.len > 0 && (at = memchr(at, ';', clean.len - (size_t)(at - clean.data)));)
        *at = ':';

    char **found = tfind(buf_string(&clean), &profile->string_tree, compare_text);
    if (found || clean.len == 0)
        return found ? string_of(*found)->number : 0;

    struct string *string =
        buf_reserve(&profile->strings, sizeof(char *)) ? malloc(sizeof(*string) + clean.len + 1) : NULL;
    if (!string) {
        profile->strings.error = -ENOMEM;
        return 0;
    }
    string->number = (uint32_t)(profile->strings.len / sizeof(char *));
    char *stored = memcpy(string->text, buf_string(&clean), clean.len + 1);
    buf_put(&profile->strings, &stored, sizeof(stored));
    tsearch(stored, &profile->string_tree, compare_text);
    return string->number;
}

bool profile_is_cancelled(const struct profile *profile, int ms)
{
    return poll(&(struct pollfd){profile->socket, POLLRDHUP}, 1, ms) > 0;
}

void profile_free(struct profile *profile)
{
    tdestroy(profile->string_tree, keep_node);
    for (uint32_t i = 1; i < profile->strings.len / sizeof(char *); i++)
        free(string_of(profile_string(profile, i)));
    buf_free(&profile->strings);
    buf_free(&profile->samples);
    buf_free(&profile->totals);
    processes_free(&profile->processes);
}
