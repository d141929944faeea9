/* SPDX-License-Identifier: MIT */
#pragma once

#include "exporter/base/options.h"

/* One command-line flag: how it is spelt, explained and stored. */
struct flag {
    const char *name;
    const char *placeholder; /* NULL for a switch. For a choice, its words between bars */
    const char *preset;      /* parsed as if typed, where the flag is absent */
    const char *help;
    /* Stores `value` in `field`, or returns -EINVAL and says what it should have been. */
    int (*store)(const struct flag *flag, const char *value, void *field, struct error *error);
    size_t offset; /* in struct options */
    uint64_t min, max;
    bool repeatable;
};

/* Ends with a flag that has no name. */
extern const struct flag flags[];
