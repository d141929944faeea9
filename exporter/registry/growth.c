/* SPDX-License-Identifier: MIT */
#include "exporter/registry/growth.h"

#include "exporter/base/util.h"

/* Ignores `comm`, because a task that has changed its name is still the same task. */
static bool same_labels(const struct labels *a, const struct labels *b)
{
    while (a && b && (streq(a->value, b->value) || streq(a->name, "comm"))) {
        a = a->parent;
        b = b->parent;
    }
    return !a && !b;
}

/* Two snapshots list their series in nearly the same order, so the search starts after the previous match. */
static const struct series *find_match(const struct family *family, const struct series *last,
                                       const struct labels *labels)
{
    const struct series *start = last ? last->next : NULL;

    for (const struct series *series = start; series; series = series->next)
        if (same_labels(series->labels, labels))
            return series;
    for (const struct series *series = family->first; series != start; series = series->next)
        if (same_labels(series->labels, labels))
            return series;
    return NULL;
}

static bool has_fallen(const struct histogram *now, const struct histogram *then)
{
    for (size_t i = 0; i < now->layout->n_buckets; i++)
        if (now->buckets[i] < then->buckets[i])
            return true;
    return now->sum_ns < then->sum_ns;
}

static void add_growth(struct family *growth, const struct series *now, const struct series *then)
{
    if (growth->metric->type != METRIC_HISTOGRAM) {
        bool counts = growth->metric->type == METRIC_COUNTER;

        family_add(growth, now->labels, now->value - (counts && then && then->value <= now->value ? then->value : 0));
        return;
    }

    struct histogram *grown = family_add_histogram(growth, now->labels, now->histogram->layout);
    if (!grown)
        return;
    if (then && has_fallen(now->histogram, then->histogram))
        then = NULL; /* this is a new series with the same labels */
    grown->sum_ns = now->histogram->sum_ns - (then ? then->histogram->sum_ns : 0);
    for (size_t i = 0; i < grown->layout->n_buckets; i++)
        grown->buckets[i] = now->histogram->buckets[i] - (then ? then->histogram->buckets[i] : 0);
}

struct series *growth_of(struct snapshot *later, const struct snapshot *earlier, const char *name)
{
    const struct family *now = snapshot_find(later, name), *then = snapshot_find(earlier, name);
    const struct series *last = NULL;

    if (!now)
        return NULL;

    struct family growth = {.snapshot = later, .metric = now->metric};
    for (const struct series *series = now->first; series; series = series->next) {
        const struct series *match = then ? find_match(then, last, series->labels) : NULL;

        add_growth(&growth, series, match);
        last = match ? match : last;
    }
    return growth.first;
}

uint64_t growth_count(const struct histogram *histogram)
{
    uint64_t count = 0;

    for (size_t i = 0; i < histogram->layout->n_buckets; i++)
        count += histogram->buckets[i];
    return count;
}
