/* SPDX-License-Identifier: MIT */
/* One copy of each string in the history, with a small number by which a packed activity refers to it. */
#pragma once

#include "metrics/buf.h"

/* All zeros but `bytes_max` is an empty table. */
struct words {
    size_t bytes, bytes_max;
    uint64_t record; /* the serial number of the record that is being written. The owner sets it */
    uint64_t n_refused;
    void *by_text;
    struct buf by_number; /* struct word *, NULL where there is none */
    size_t first_free;
};

/* Returns the table's copy. Returns NULL for NULL or an empty string, and if there is no room. */
const char *words_get(struct words *words, const char *text);

/* The same, but with no search if it is the word whose number is *hint. It sets that for the next time. */
const char *words_get_again(struct words *words, const char *text, uint32_t *hint);

/* NULL has the number 0. */
uint64_t words_number(const char *word);
const char *words_at(const struct words *words, uint64_t number);

/* Frees the words that no record from this one on has asked for. */
void words_forget_before(struct words *words, uint64_t record);
void words_free(struct words *words);
