/* SPDX-License-Identifier: MIT */
#include "exporter/history/words.h"

#include <search.h>
#include <sys/param.h>

#include "exporter/base/util.h"

/* A node of the tree, an entry of by_number, and malloc's own headers. */
#define OVERHEAD_BYTES 64

struct word {
    uint64_t record, number;
    char text[];
};

static struct word *word_of(const char *text)
{
    return (struct word *)(text - offsetof(struct word, text));
}

static size_t count_numbers(const struct words *words)
{
    return words->by_number.len / sizeof(struct word *);
}

static struct word **entry_of(const struct words *words, size_t index)
{
    return (struct word **)words->by_number.data + index;
}

static size_t bytes_of(const char *text)
{
    return sizeof(struct word) + strlen(text) + 1 + OVERHEAD_BYTES;
}

static const char *add(struct words *words, const char *text)
{
    while (words->first_free < count_numbers(words) && *entry_of(words, words->first_free))
        words->first_free++;
    if (words->first_free == count_numbers(words))
        buf_put(&words->by_number, &(struct word *){NULL}, sizeof(struct word *));
    words->by_number.error = 0;
    if (words->first_free == count_numbers(words) || words->bytes + bytes_of(text) > words->bytes_max)
        return NULL;

    struct word *word = malloc(sizeof(*word) + strlen(text) + 1);
    if (!word || !tsearch(memcpy(word->text, text, strlen(text) + 1), &words->by_text, compare_text)) {
        free(word);
        return NULL;
    }
    word->number = words->first_free + 1;
    *entry_of(words, words->first_free) = word;
    words->bytes += bytes_of(text);
    return word->text;
}

const char *words_get(struct words *words, const char *text)
{
    if (!text || !*text)
        return NULL;

    const char *const *found = tfind(text, &words->by_text, compare_text);
    const char *word = found ? *found : add(words, text);
    if (word)
        word_of(word)->record = words->record;
    else
        words->n_refused++;
    return word;
}

const char *words_get_again(struct words *words, const char *text, uint32_t *hint)
{
    struct word *word = text && *hint > 0 && *hint <= count_numbers(words) ? *entry_of(words, *hint - 1) : NULL;

    if (word && streq(word->text, text)) {
        word->record = words->record;
        return word->text;
    }

    const char *found = words_get(words, text);
    *hint = (uint32_t)words_number(found);
    return found;
}

uint64_t words_number(const char *word)
{
    return word ? word_of(word)->number : 0;
}

const char *words_at(const struct words *words, uint64_t number)
{
    return number ? (*entry_of(words, number - 1))->text : NULL;
}

void words_forget_before(struct words *words, uint64_t record)
{
    for (size_t i = 0; i < count_numbers(words); i++) {
        struct word *word = *entry_of(words, i);

        if (!word || word->record >= record)
            continue;
        tdelete(word->text, &words->by_text, compare_text);
        words->bytes -= bytes_of(word->text);
        words->first_free = MIN(words->first_free, i);
        *entry_of(words, i) = NULL;
        free(word);
    }
}

void words_free(struct words *words)
{
    words_forget_before(words, UINT64_MAX);
    buf_free(&words->by_number);
}
