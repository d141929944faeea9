/* SPDX-License-Identifier: MIT */
/* Length-delimited io.prometheus.client.MetricFamily messages. */
#include "metrics/encode.h"
#include "metrics/proto.h"

/* Field numbers, from client_model's metrics.proto. */
enum {
    FAMILY_NAME = 1,
    FAMILY_HELP = 2,
    FAMILY_TYPE = 3,
    FAMILY_METRIC = 4,
    SERIES_LABEL = 1,
    SERIES_GAUGE = 2,
    SERIES_COUNTER = 3,
    SERIES_HISTOGRAM = 7,
    LABEL_NAME = 1,
    LABEL_VALUE = 2,
    NUMBER_VALUE = 1,
    HISTOGRAM_COUNT = 1,
    HISTOGRAM_SUM = 2,
    HISTOGRAM_BUCKET = 3,
    HISTOGRAM_SCHEMA = 5,
    HISTOGRAM_ZERO_THRESHOLD = 6,
    HISTOGRAM_ZERO_COUNT = 7,
    HISTOGRAM_SPAN = 12,
    HISTOGRAM_DELTA = 13,
    BUCKET_COUNT = 1,
    BUCKET_BOUND = 2,
    SPAN_OFFSET = 1,
    SPAN_LENGTH = 2,
};

static void put_labels(struct buf *out, const struct labels *labels)
{
    if (!labels)
        return;
    put_labels(out, labels->parent);

    size_t label = proto_begin(out, SERIES_LABEL);
    proto_put_string(out, LABEL_NAME, labels->name);
    proto_put_string(out, LABEL_VALUE, labels->value);
    proto_end(out, label);
}

static void put_span(struct buf *out, int64_t offset, size_t length)
{
    size_t span = proto_begin(out, HISTOGRAM_SPAN);

    proto_put_sint(out, SPAN_OFFSET, offset);
    proto_put_uint(out, SPAN_LENGTH, length);
    proto_end(out, span);
}

static void put_spans(struct buf *out, const struct histogram *histogram)
{
    const struct histogram_layout *layout = histogram->layout;
    int64_t index_of_floor = (int64_t)layout->floor_log2 * (1 << layout->schema);
    int64_t previous_end = 0;
    bool empty = true;

    for (size_t i = 1; i < layout->n_buckets; i++) {
        size_t first = i;

        while (i < layout->n_buckets && histogram->buckets[i] > 0)
            i++;
        if (i > first) {
            put_span(out, index_of_floor + (int64_t)first - previous_end, i - first);
            previous_end = index_of_floor + (int64_t)i;
            empty = false;
        }
    }
    if (empty)
        put_span(out, 0, 0); /* even an empty span marks the histogram as native */
}

static void put_native(struct buf *out, const struct histogram *histogram)
{
    uint64_t previous = 0;

    proto_put_sint(out, HISTOGRAM_SCHEMA, histogram->layout->schema);
    proto_put_double(out, HISTOGRAM_ZERO_THRESHOLD, histogram_bound(histogram->layout->floor_log2));
    proto_put_uint(out, HISTOGRAM_ZERO_COUNT, histogram->buckets[0]);
    put_spans(out, histogram);
    for (size_t i = 1; i < histogram->layout->n_buckets; i++) {
        if (histogram->buckets[i] > 0) {
            proto_put_sint(out, HISTOGRAM_DELTA, (int64_t)(histogram->buckets[i] - previous));
            previous = histogram->buckets[i];
        }
    }
}

static void put_histogram(struct buf *out, const struct histogram *histogram, bool native)
{
    struct cumulative classic[HISTOGRAM_MAX_CLASSIC];
    uint64_t count;
    size_t n = histogram_classic(histogram, classic, &count);
    size_t message = proto_begin(out, SERIES_HISTOGRAM);

    proto_put_uint(out, HISTOGRAM_COUNT, count);
    proto_put_double(out, HISTOGRAM_SUM, (double)histogram->sum_ns / 1e9);
    for (size_t i = 0; i < n; i++) {
        size_t bucket = proto_begin(out, HISTOGRAM_BUCKET);

        proto_put_uint(out, BUCKET_COUNT, classic[i].count);
        proto_put_double(out, BUCKET_BOUND, histogram_bound(classic[i].le_log2));
        proto_end(out, bucket);
    }
    if (native)
        put_native(out, histogram);
    proto_end(out, message);
}

static void put_series(struct buf *out, const struct family *family, const struct series *series, bool native)
{
    size_t message = proto_begin(out, FAMILY_METRIC);

    put_labels(out, series->labels);
    if (family->metric->type == METRIC_HISTOGRAM) {
        put_histogram(out, series->histogram, native);
    } else {
        size_t number = proto_begin(out, family->metric->type == METRIC_GAUGE ? SERIES_GAUGE : SERIES_COUNTER);

        proto_put_double(out, NUMBER_VALUE, (double)series->value / (family->in_ns ? 1e9 : 1));
        proto_end(out, number);
    }
    proto_end(out, message);
}

void encode_protobuf(struct buf *out, const struct snapshot *snapshot, bool native_histograms)
{
    static const unsigned types[] = {[METRIC_COUNTER] = 0, [METRIC_GAUGE] = 1, [METRIC_HISTOGRAM] = 4};

    for (const struct family *family = snapshot->first; family; family = family->next) {
        if (!family->first)
            continue;

        size_t message = proto_begin(out, 0);
        proto_put_string(out, FAMILY_NAME, family->metric->name);
        proto_put_string(out, FAMILY_HELP, family->metric->help);
        proto_put_uint(out, FAMILY_TYPE, types[family->metric->type]);
        for (const struct series *series = family->first; series; series = series->next)
            put_series(out, family, series, native_histograms);
        proto_end(out, message);
    }
}
