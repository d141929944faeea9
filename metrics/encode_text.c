/* SPDX-License-Identifier: MIT */
/* Text 0.0.4 and OpenMetrics 1.0, which differ only in their metadata lines. */
#include <stdio.h>

#include "metrics/encode.h"

struct writer {
    struct buf *out;
    struct text_position *position;
    struct buf head; /* the text that every bucket line of a histogram starts with */
};

/* Writes each label with a comma after it. The list runs from the last label to the first, so it is filled backwards.
 */
static void put_label_list(struct buf *out, const struct labels *labels)
{
    if (!labels || !buf_reserve(out, labels->list_len))
        return;
    out->len += labels->list_len;
    for (char *at = out->data + out->len; labels; labels = labels->parent) {
        at -= labels->rendered_len + 1;
        memcpy(at, labels->rendered, labels->rendered_len);
        at[labels->rendered_len] = ',';
    }
}

/* What stands between a series' name and its value. */
static void put_labels(struct buf *out, const struct labels *labels)
{
    if (labels) {
        buf_putc(out, '{');
        put_label_list(out, labels);
        if (!out->error)
            out->data[out->len - 1] = '}';
    }
    buf_putc(out, ' ');
}

/* Spells a bound as Prometheus 3 stores it, so that a change of format or server version keeps the same series. */
static const char *le_text(struct writer *writer, int log2)
{
    char *text = writer->position->le[log2 - HISTOGRAM_LE_MIN_LOG2];

    if (!*text)
        snprintf(text, sizeof(writer->position->le[0]), "%.17g%s\"} ", histogram_bound(log2), log2 >= 0 ? ".0" : "");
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
    put_label_list(head, series->labels);
    buf_puts(head, "le=\"");

    for (size_t i = 0; i < n; i++)
        put_bucket(writer, le_text(writer, classic[i].le_log2), classic[i].count);
    put_bucket(writer, "+Inf\"} ", count);

    buf_puts(out, name);
    buf_puts(out, "_sum");
    put_labels(out, series->labels);
    buf_put_seconds(out, series->histogram->sum_ns);
    buf_putc(out, '\n');
    buf_puts(out, name);
    buf_puts(out, "_count");
    put_labels(out, series->labels);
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

static void put_series(struct writer *writer, const struct family *family, size_t name_len, const struct series *series)
{
    if (family->metric->type == METRIC_HISTOGRAM) {
        put_histogram(writer, family->metric->name, series);
    } else {
        buf_put(writer->out, family->metric->name, name_len);
        put_labels(writer->out, series->labels);
        if (family->in_ns)
            buf_put_seconds(writer->out, series->value);
        else
            buf_put_u64(writer->out, (uint64_t)series->value);
    }
    buf_putc(writer->out, '\n');
}

bool encode_text(struct buf *out, struct text_position *position, size_t len)
{
    struct writer writer = {out, position};
    const struct family *family = position->family;
    const struct series *series = position->series;

    while (family && out->len < len) {
        if (!series && (series = family->first))
            put_metadata(out, family->metric, position->is_openmetrics);
        for (size_t name_len = strlen(family->metric->name); series && out->len < len; series = series->next)
            put_series(&writer, family, name_len, series);
        if (!series)
            family = family->next;
    }
    position->family = family;
    position->series = series;
    if (!family && position->is_openmetrics)
        buf_puts(out, "# EOF\n");
    if (writer.head.error)
        out->error = writer.head.error;
    buf_free(&writer.head);
    return family != NULL;
}
