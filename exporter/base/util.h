/* SPDX-License-Identifier: MIT */
/* Small helpers for strings, and the attributes that clean up a variable when it goes out of scope. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define ARRAY_SIZE(array) (sizeof(array) / sizeof((array)[0]))

static inline bool streq(const char *a, const char *b)
{
    return strcmp(a, b) == 0;
}

/* What follows `prefix` in `text`, or NULL. */
static inline const char *skip_prefix(const char *text, const char *prefix)
{
    size_t len = strlen(prefix);

    return strncmp(text, prefix, len) == 0 ? text + len : NULL;
}

static inline bool has_suffix(const char *text, const char *suffix)
{
    size_t len = strlen(text), suffix_len = strlen(suffix);

    return len >= suffix_len && streq(text + len - suffix_len, suffix);
}

/* For qsort and bsearch, on numbers or on structs that begin with one. */
static inline int compare_u64(const void *a, const void *b)
{
    uint64_t one = *(const uint64_t *)a, other = *(const uint64_t *)b;

    return (one > other) - (one < other);
}

/* For tsearch, on strings. */
static inline int compare_text(const void *a, const void *b)
{
    return strcmp(a, b);
}

/* For tdestroy, where a tree does not own what it holds. */
static inline void keep_node(void *node)
{
}

static inline void close_pointer(const int *fd)
{
    if (*fd >= 0)
        close(*fd);
}

static inline void free_pointer(void *pointer)
{
    free(*(void **)pointer);
}

#define AUTO_CLOSE __attribute__((cleanup(close_pointer)))
#define AUTO_FREE __attribute__((cleanup(free_pointer)))
