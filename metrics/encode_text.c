/* SPDX-License-Identifier: MIT */
/* Text 0.0.4 and OpenMetrics 1.0, which differ only in their metadata lines. */
#include <stdio.h>

#include "metrics/encode.h"

struct writer {
    struct buf *out;
    struct buf head;                    /* the text that every bucket line of a histogram starts with */
    char le[HISTOGRAM_MAX_CLASSIC][40]; /* the text that follows it for each bound, made on first use */
};

static void put_label_list(struct buf *out, const struct labels *labels)
{
    if (labels->parent) {
        put_label_list(out, labels->parent);
        buf_putc(out, ',');
    }
    buf_put(out, labels->rendered, labels->rendered_len);
}

static void put_name(struct buf *out, const char *name, const char *suffix, const struct labels *labels)
{
    buf_puts(out, name);
    buf_puts(out, suffix);
    if (labels) {
        buf_putc(out, '{');
        put_label_list(out, labels);
        buf_putc(out, '}');
    }
    buf_putc(out, ' ');
}

/* Spells a bound as Prometheus 3 stores it, so that a change of format or server version keeps the same series. */
static const char *le_text(struct writer *writer, int log2)
{
    char *text = writer->le[log2 - HISTOGRAM_LE_MIN_LOG2];

    if (!*text)
        snprintf(text, sizeof(writer->le[0]), "%.17g%s\"} ", histogram_bound(log2), log2 >= 0 ? ".0" : "");
    return text;
}

static void put_bucket(struct writer *writer, const char *le, uint64_t count)
{
    buf_put(writer->out, writer->head.data, writer->head.len);
    buf_puts(writer->out, le);
    buf_put_u64(writer->out, count);
    buf_putc(writer->out, '\n');
}

static void put_histogram(struct writer *writer, const char *name, const struct series *series)
{
    struct cumulative classic[HISTOGRAM_MAX_CLASSIC];
    struct buf *out = writer->out, *head = &writer->head;
    uint64_t count;
    size_t n = histogram_classic(series->histogram, classic, &count);

    head->len = 0;
    buf_puts(head, name);
    buf_puts(head, "_bucket{");
    if (series->labels) {
        put_label_list(head, series->labels);
        buf_putc(head, ',');
    }
    buf_puts(head, "le=\"");

    for (size_t i = 0; i < n; i++)
        put_bucket(writer, le_text(writer, classic[i].le_log2), classic[i].count);
    put_bucket(writer, "+Inf\"} ", count);

    put_name(out, name, "_sum", series->labels);
    buf_put_seconds(out, series->histogram->sum_ns);
    buf_putc(out, '\n');
    put_name(out, name, "_count", series->labels);
    buf_put_u64(out, count);
}

static void put_help(struct buf *out, const char *help, bool openmetrics)
{
    for (; *help; help++) {
        if (*help == '\\' || *help == '\n' || (openmetrics && *help == '"'))
            buf_putc(out, '\\');
        buf_put(out, *help == '\n' ? "n" : help, 1);
    }
}

static void put_metadata(struct buf *out, const struct metric *metric, bool openmetrics)
{
    static const char *const types[] = {
        [METRIC_COUNTER] = "counter", [METRIC_GAUGE] = "gauge", [METRIC_HISTOGRAM] = "histogram"};
    static const char *const unit_suffixes[] = {"_seconds", "_bytes"};
    int len = (int)strlen(metric->name);

    if (openmetrics && metric->type == METRIC_COUNTER)
        len -= (int)strlen("_total");
    buf_printf(out, "# HELP %.*s ", len, metric->name);
    put_help(out, metric->help, openmetrics);
    buf_printf(out, "\n# TYPE %.*s %s\n", len, metric->name, types[metric->type]);

    for (size_t i = 0; openmetrics && i < sizeof(unit_suffixes) / sizeof(*unit_suffixes); i++) {
        const char *suffix = strstr(metric->name, unit_suffixes[i]);

        if (suffix && suffix + strlen(unit_suffixes[i]) == metric->name + len)
            buf_printf(out, "# UNIT %.*s %s\n", len, metric->name, unit_suffixes[i] + 1);
    }
}

static void put_series(struct writer *writer, const struct family *family, const struct series *series)
{
    if (family->metric->type == METRIC_HISTOGRAM) {
        put_histogram(writer, family->metric->name, series);
    } else {
        put_name(writer->out, family->metric->name, "", series->labels);
        if (family->in_ns)
            buf_put_seconds(writer->out, series->value);
        else
            buf_put_u64(writer->out, (uint64_t)series->value);
    }
    buf_putc(writer->out, '\n');
}

static void encode(struct buf *out, const struct snapshot *snapshot, bool openmetrics)
{
    struct writer writer = {.out = out};

    for (const struct family *family = snapshot->first; family; family = family->next) {
        if (family->first)
            put_metadata(out, family->metric, openmetrics);
        for (const struct series *series = family->first; series; series = series->next)
            put_series(&writer, family, series);
    }
    if (writer.head.error)
        out->error = writer.head.error;
    buf_free(&writer.head);
}

void encode_text(struct buf *out, const struct snapshot *snapshot)
{
    encode(out, snapshot, false);
}

void encode_openmetrics(struct buf *out, const struct snapshot *snapshot)
{
    encode(out, snapshot, true);
    buf_puts(out, "# EOF\n");
}
