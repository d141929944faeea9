/* SPDX-License-Identifier: MIT */
/*
 * The recent past, as a list of records. Each tick closes one record, which holds the activities since the tick before.
 * When the records outgrow their memory, two neighbors are joined, and old ones more readily than new ones. So a small
 * node keeps every second, and a large one has longer records the further back they lie. Nothing is lost that way but
 * the exact time, and details of cgroups that had no trouble.
 *
 * The owner's lock must be held for every call except history_release.
 */
#pragma once

#include "exporter/history/activity.h"
#include "exporter/history/words.h"

#define HISTORY_SECONDS 900
#define HISTORY_RECORDS_MAX 1024

struct record {
    uint64_t from_ns, to_ns;
    uint64_t serial; /* of its first part, if it was joined from several */
    char *packed;    /* sorted by key, with no key twice */
    size_t len;
};

struct history {
    struct words words;
    uint64_t keep_ns;
    size_t bytes_max, packed_bytes;
    struct buf open;       /* the packed activities of the next record, in any order */
    uint64_t open_from_ns; /* when that began */
    uint64_t n_lost;       /* records that were lost for want of memory */
    unsigned n_readers;    /* windows that point to words */
    size_t n_records;
    struct record records[HISTORY_RECORDS_MAX];
};

void history_init(struct history *history, uint64_t keep_ns, size_t bytes_max, uint64_t now_ns);
void history_free(struct history *history);

static inline const char *history_word(struct history *history, const char *text)
{
    return words_get(&history->words, text);
}

static inline size_t history_bytes(const struct history *history)
{
    return sizeof(*history) + history->packed_bytes + history->words.bytes;
}

/* Adds to the next record. Its strings must be from history_word, since the last record was closed. */
void history_put(struct history *history, const struct activity *activity);
void history_close_record(struct history *history, uint64_t now_ns);
/* Drops all closed records. */
void history_clear(struct history *history);

/*
 * Sums the records that lie mostly between two times, or else the one that covers the middle of that span. Returns
 * -ENOENT if there is none. The window stays valid without the lock, until history_release.
 */
int history_read(struct history *history, uint64_t from_ns, uint64_t to_ns, struct window *ret);
void history_release(struct history *history, struct window *window);

/* Calls `visit` for each activity of one subject in a record. */
void history_visit(const struct history *history, const struct record *record, enum subject subject,
                   void (*visit)(void *context, const struct activity *activity), void *context);
