/* SPDX-License-Identifier: MIT */
/*
 * The values of one scrape, independent of any format. A snapshot owns everything that these functions return, and it
 * copies label values. After its first failure they return NULL, and they all accept NULL, so a caller checks
 * snapshot->error only once, at the end.
 */
#pragma once

#include "metrics/buf.h"
#include "metrics/histogram.h"
#include "metrics/lifetime.h"

enum metric_type {
    METRIC_COUNTER,
    METRIC_GAUGE,
    METRIC_HISTOGRAM,
};

/*
 * A metric is a static constant. A counter's name ends in _total. If the name contains "_seconds", values are given in
 * nanoseconds and the encoders convert them.
 */
/* NOLINTNEXTLINE(clang-analyzer-optin.performance.Padding): most initializers give only the first three fields */
struct metric {
    enum metric_type type;
    const char *name;
    const char *help;
    bool is_from_tick; /* a gauge that the tick measures, so that it is out of date in a stale snapshot */
};

/* A set of labels: this one plus those of `parent`. Series share sets, so each label is cleaned and rendered once. */
struct labels {
    const struct labels *parent;
    const char *name;
    const char *value;    /* printable UTF-8 */
    const char *rendered; /* name="value" */
    uint32_t rendered_len;
    uint32_t list_len; /* of all the set's rendered labels, each with a comma */
};

struct series {
    struct series *next;
    const struct labels *labels;
    union {
        wide_t value; /* only nanoseconds may pass 64 bits */
        struct histogram *histogram;
    };
};

struct family {
    struct family *next;
    struct snapshot *snapshot;
    const struct metric *metric;
    bool in_ns;
    struct series *first, *last;
};

/* All zeros is empty. */
struct snapshot {
    /* Set these three before anything is added. */
    struct viewer viewer;
    bool is_stale; /* leave out the metrics that are from the tick */
    bool is_brief; /* leave out the series of single cgroups and tasks */

    struct family *first, *last;
    struct chunk *chunks;
    size_t bytes;
    struct buf scratch;
    int error; /* -ENOMEM, or -E2BIG past BUF_MAX */
};

void snapshot_free(struct snapshot *snapshot);
#define AUTO_SNAPSHOT __attribute__((cleanup(snapshot_free))) struct snapshot

/* Zeroed memory that lasts as long as the snapshot. */
void *snapshot_allocate(struct snapshot *snapshot, size_t size);

/* Forgets the families that were added after `last`, an earlier value of snapshot->last. */
void snapshot_truncate(struct snapshot *snapshot, struct family *last);

/* Finds or adds the family of a metric. A family with no series is not encoded. A stale one is NULL. */
struct family *snapshot_family(struct snapshot *snapshot, const struct metric *metric);

/* The family of the metric that has this name, or NULL. */
const struct family *snapshot_find(const struct snapshot *snapshot, const char *name);
/* The label's value, or "" if the series has no such label. */
const char *series_label(const struct series *series, const char *name);

/* `name` must outlive the snapshot. */
const struct labels *snapshot_label(struct snapshot *snapshot, const struct labels *parent, const char *name,
                                    const char *value);
/* The same as the last label of `model`, with no need to render it again. */
const struct labels *snapshot_label_like(struct snapshot *snapshot, const struct labels *parent,
                                         const struct labels *model);
const struct labels *snapshot_label_number(struct snapshot *snapshot, const struct labels *parent, const char *name,
                                           unsigned value);

void family_add(struct family *family, const struct labels *labels, wide_t value);
/* Returns an empty histogram for the caller to fill. */
struct histogram *family_add_histogram(struct family *family, const struct labels *labels,
                                       const struct histogram_layout *layout);

static inline void snapshot_add(struct snapshot *snapshot, const struct metric *metric, const struct labels *labels,
                                wide_t value)
{
    family_add(snapshot_family(snapshot, metric), labels, value);
}
