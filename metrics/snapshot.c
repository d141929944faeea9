/* SPDX-License-Identifier: MIT */
#include "metrics/snapshot.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>

#include "metrics/text.h"

#define CHUNK_WORDS 4096

struct chunk {
    struct chunk *next;
    size_t free_words;
    uint64_t words[];
};

static void *fail(struct snapshot *snapshot, int error)
{
    snapshot->error = error;
    return NULL;
}

void *snapshot_allocate(struct snapshot *snapshot, size_t size)
{
    size_t words = (size + 7) / 8;
    struct chunk *chunk = snapshot->chunks;

    if (snapshot->error)
        return NULL;
    if (!chunk || chunk->free_words < words) {
        size_t capacity = words > CHUNK_WORDS ? words : CHUNK_WORDS;

        snapshot->bytes += capacity * 8;
        if (snapshot->bytes > BUF_MAX)
            return fail(snapshot, -E2BIG);
        chunk = calloc(1, sizeof(*chunk) + capacity * 8);
        if (!chunk)
            return fail(snapshot, -ENOMEM);
        chunk->next = snapshot->chunks;
        chunk->free_words = capacity;
        snapshot->chunks = chunk;
    }
    chunk->free_words -= words;
    return chunk->words + chunk->free_words;
}

void snapshot_free(struct snapshot *snapshot)
{
    for (struct chunk *chunk = snapshot->chunks, *next; chunk; chunk = next) {
        next = chunk->next;
        free(chunk);
    }
    buf_free(&snapshot->scratch);
    *snapshot = (struct snapshot){0};
}

void snapshot_truncate(struct snapshot *snapshot, struct family *last)
{
    *(last ? &last->next : &snapshot->first) = NULL;
    snapshot->last = last;
}

struct family *snapshot_family(struct snapshot *snapshot, const struct metric *metric)
{
    struct family *family;

    if (snapshot->is_stale && metric->is_from_tick)
        return NULL;
    for (family = snapshot->first; family; family = family->next)
        if (family->metric == metric)
            return family;

    family = snapshot_allocate(snapshot, sizeof(*family));
    if (!family)
        return NULL;
    *family = (struct family){.snapshot = snapshot, .metric = metric, .in_ns = strstr(metric->name, "_seconds")};
    *(snapshot->last ? &snapshot->last->next : &snapshot->first) = family;
    snapshot->last = family;
    return family;
}

static const struct labels *link_label(struct labels *labels, const struct labels *parent)
{
    labels->parent = parent;
    labels->list_len = (parent ? parent->list_len : 0) + labels->rendered_len + 1;
    return labels;
}

const struct labels *snapshot_label(struct snapshot *snapshot, const struct labels *parent, const char *name,
                                    const char *value)
{
    struct buf *scratch = &snapshot->scratch;

    scratch->len = 0;
    buf_puts(scratch, name);
    buf_putc(scratch, '=');
    text_put_quoted(scratch, value);
    size_t rendered_len = scratch->len;
    text_put_clean(scratch, value);
    if (scratch->error)
        return fail(snapshot, scratch->error);

    struct labels *labels = snapshot_allocate(snapshot, sizeof(*labels) + scratch->len + 1);
    if (!labels)
        return NULL;
    char *text = memcpy(labels + 1, scratch->data, scratch->len);
    *labels = (struct labels){.name = name, text + rendered_len, text, (uint32_t)rendered_len};
    return link_label(labels, parent);
}

const struct labels *snapshot_label_like(struct snapshot *snapshot, const struct labels *parent,
                                         const struct labels *model)
{
    struct labels *labels = model ? snapshot_allocate(snapshot, sizeof(*labels)) : NULL;

    if (!labels)
        return NULL;
    *labels = *model;
    return link_label(labels, parent);
}

const struct labels *snapshot_label_number(struct snapshot *snapshot, const struct labels *parent, const char *name,
                                           unsigned value)
{
    char text[16];

    snprintf(text, sizeof(text), "%u", value);
    return snapshot_label(snapshot, parent, name, text);
}

static struct series *add_series(struct family *family, const struct labels *labels, size_t extra)
{
    struct series *series = family ? snapshot_allocate(family->snapshot, sizeof(*series) + extra) : NULL;

    if (!series)
        return NULL;
    series->labels = labels;
    *(family->last ? &family->last->next : &family->first) = series;
    family->last = series;
    return series;
}

void family_add(struct family *family, const struct labels *labels, wide_t value)
{
    struct series *series = add_series(family, labels, 0);

    if (series)
        series->value = value;
}

struct histogram *family_add_histogram(struct family *family, const struct labels *labels,
                                       const struct histogram_layout *layout)
{
    struct series *series = add_series(family, labels, sizeof(struct histogram) + layout->n_buckets * sizeof(uint64_t));

    if (!series)
        return NULL;
    series->histogram = (struct histogram *)(series + 1);
    series->histogram->layout = layout;
    return series->histogram;
}

const struct family *snapshot_find(const struct snapshot *snapshot, const char *name)
{
    const struct family *family = snapshot->first;

    while (family && strcmp(family->metric->name, name) != 0)
        family = family->next;
    return family;
}

const char *series_label(const struct series *series, const char *name)
{
    for (const struct labels *label = series->labels; label; label = label->parent)
        if (strcmp(label->name, name) == 0)
            return label->value;
    return "";
}
