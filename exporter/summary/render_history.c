/* SPDX-License-Identifier: MIT */
#include "exporter/base/util.h"
#include "exporter/summary/json.h"
#include "exporter/summary/render.h"

static void take_waits(void *context, const struct activity *waits)
{
    struct window *kinds = context;

    for (size_t i = 0; i < kinds->n; i++)
        if (streq(kinds->activities[i].name, waits->name))
            memcpy(kinds->activities[i].buckets, waits->buckets, sizeof(waits->buckets));
}

static void write_record(struct buf *out, const struct history *history, const struct record *record,
                         uint64_t offset_ns)
{
    struct activity kinds[] = {
        {.name = "wakeup"}, {.name = "preempted"}, {.name = "low_priority"}, {.name = "throttled"}};

    history_visit(history, record, SUBJECT_WAITS, take_waits, &(struct window){.n = ARRAY_SIZE(kinds), kinds});
    json_open(out, NULL, '{');
    json_key(out, "from_unix");
    render_unix_time(out, record->from_ns + offset_ns);
    json_key(out, "to_unix");
    render_unix_time(out, record->to_ns + offset_ns);
    for (const struct activity *kind = kinds; kind < kinds + ARRAY_SIZE(kinds); kind++) {
        size_t n = ACTIVITY_BUCKETS;

        while (n > 0 && kind->buckets[n - 1] == 0)
            n--;
        json_open(out, kind->name, '[');
        for (size_t i = 0; i < n; i++)
            json_number(out, NULL, kind->buckets[i]);
        buf_putc(out, ']');
    }
    buf_putc(out, '}');
}

void render_history(struct buf *out, const struct history *history, uint64_t length_ns, uint64_t now_ns,
                    uint64_t offset_ns)
{
    buf_puts(out, "{\"now_unix\":");
    render_unix_time(out, now_ns + offset_ns);
    json_open(out, "records", '[');
    for (const struct record *one = history->records; one < history->records + history->n_records; one++)
        if (one->to_ns + length_ns > now_ns)
            write_record(out, history, one, offset_ns);
    buf_puts(out, "]}\n");
}
