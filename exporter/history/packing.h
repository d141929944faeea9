/* SPDX-License-Identifier: MIT */
/*
 * An activity takes about 1,000 bytes, nearly all zeros. Packed, a quiet cgroup's takes about 40. Packed activities lie
 * one after another in a buffer, each starting with its key and its length. The form never leaves the process.
 */
#pragma once

#include "exporter/history/activity.h"
#include "exporter/history/words.h"

/* Where one packed activity is. */
struct packed {
    uint64_t key; /* orders by subject, and is the same for the same subject and name */
    const char *start, *end;
};

void packing_put(struct buf *out, const struct activity *activity);

/* The packed activity that starts at `at`. At `end`, its key is UINT64_MAX. */
struct packed packing_peek(const char *at, const char *end);
void packing_get(const struct packed *packed, const struct words *words, struct activity *ret);
