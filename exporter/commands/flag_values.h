/* SPDX-License-Identifier: MIT */
/* What a flag is, and the kinds of value that one can take. The table of flags is in flags.c. */
#pragma once

#include "exporter/base/options.h"

struct flag;

/* Stores `value` in `field`, or returns -EINVAL and says what it should have been. */
typedef int flag_store(const struct flag *flag, const char *value, void *field, struct error *error);

/* One command-line flag: how it is spelt, explained and stored. */
struct flag {
    const char *name;
    const char *placeholder; /* NULL for a switch; for a choice, its words separated by | */
    const char *preset;      /* the default, which is parsed as if it had been typed */
    const char *help;
    flag_store *store;
    size_t offset; /* in struct options */
    uint64_t min, max;
    bool repeatable;
};

/* Each comment gives the type of `field`. */
flag_store flag_store_switch;        /* bool */
flag_store flag_store_number;        /* uint64_t, from min to max */
flag_store flag_store_duration;      /* uint64_t in nanoseconds, from min to max */
flag_store flag_store_choice;        /* int: the position of the word in the placeholder */
flag_store flag_store_text;          /* const char *, not empty */
flag_store flag_store_optional_text; /* const char *, which is NULL for an empty value */
flag_store flag_store_directory;     /* const char *, which must exist unless it is the preset */
flag_store flag_store_address;       /* struct string_list of at most max addresses to listen on */
flag_store flag_store_route;         /* const char *, the path of a URL */
flag_store flag_store_target;        /* struct string_list of at most max targets */
flag_store flag_store_ids;           /* struct id_list, each id from min to max */
flag_store flag_store_glob;          /* struct string_list of at most max patterns for cgroup paths */
flag_store flag_store_cgroups;       /* struct string_list of at most max cgroup paths */
