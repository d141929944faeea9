/* SPDX-License-Identifier: MIT */
#include "exporter/history/history.h"

#include <errno.h>
#include <sys/param.h>

#include "exporter/base/clock.h"
#include "exporter/base/util.h"
#include "exporter/history/packing.h"

/* A cgroup that loses less than this share of the time has no trouble. */
#define UNTROUBLED_DIVISOR 1000

void history_init(struct history *history, uint64_t keep_ns, size_t bytes_max, uint64_t now_ns)
{
    memset(history, 0, offsetof(struct history, records));
    history->words.bytes_max = bytes_max / 4 * 3;
    history->keep_ns = keep_ns;
    history->bytes_max = bytes_max;
    history->open_from_ns = now_ns;
}

static void remove_record(struct history *history, size_t index)
{
    struct record *record = &history->records[index];

    history->packed_bytes -= record->len;
    free(record->packed);
    memmove(record, record + 1, (--history->n_records - index) * sizeof(*record));
}

void history_clear(struct history *history)
{
    while (history->n_records > 0)
        remove_record(history, history->n_records - 1);
}

void history_free(struct history *history)
{
    history_clear(history);
    buf_free(&history->open);
    words_free(&history->words);
}

void history_put(struct history *history, const struct activity *activity)
{
    if (activity->name)
        packing_put(&history->open, activity);
}

static void put_packed(struct buf *out, const struct packed *packed)
{
    buf_put(out, packed->start, (size_t)(packed->end - packed->start));
}

static void drop_details_if_untroubled(struct activity *activity, uint64_t length_ns)
{
    if (activity->subject != SUBJECT_CGROUP || activity->oldest_us > 0 ||
        activity_lost_us(activity) * NS_PER_US * UNTROUBLED_DIVISOR >= length_ns)
        return;
    activity->culprits[1].name = activity->kernel_threads[1].name = activity->threads[1].name = NULL;
    activity->jobs[0].name = NULL;
    memset(activity->figures.stall_us, 0, sizeof(activity->figures.stall_us));
    memset(activity->examples, 0, sizeof(activity->examples));
}

/* Writes the sum of activities that have one key. `thin_ns` is 0 to keep all details, or else the sum's length. */
static void put_sum(const struct history *history, struct buf *out, const struct packed *parts, size_t n,
                    uint64_t thin_ns)
{
    struct activity sum, part;

    if (n == 1) {
        put_packed(out, parts);
        return;
    }
    packing_get(&parts[0], &history->words, &sum);
    for (size_t i = 1; i < n; i++) {
        packing_get(&parts[i], &history->words, &part);
        activity_add(&sum, &part);
    }
    drop_details_if_untroubled(&sum, thin_ns);
    packing_put(out, &sum);
}

static void join(const struct history *history, const struct record *first, const struct record *second,
                 uint64_t thin_ns, struct buf *out)
{
    const char *ends[] = {first->packed + first->len, second->packed + second->len};
    struct packed next[] = {packing_peek(first->packed, ends[0]), packing_peek(second->packed, ends[1])};

    for (uint64_t key; (key = MIN(next[0].key, next[1].key)) != UINT64_MAX;) {
        put_sum(history, out, &next[next[0].key != key], next[0].key == next[1].key ? 2 : 1, thin_ns);
        for (size_t i = 0; i < ARRAY_SIZE(next); i++)
            if (next[i].key == key)
                next[i] = packing_peek(next[i].end, ends[i]);
    }
}

/* Returns false if there is no memory. */
static bool store(struct history *history, struct record *record, const struct buf *packed)
{
    char *copy = packed->error ? NULL : malloc(packed->len + 1);

    if (!copy)
        return false;
    if (packed->len > 0)
        memcpy(copy, packed->data, packed->len);
    free(record->packed);
    history->packed_bytes += packed->len - record->len;
    record->packed = copy;
    record->len = packed->len;
    return true;
}

/* Joins the two neighbors that are shortest for their age. */
static void join_shortest(struct history *history, uint64_t now_ns)
{
    struct record *records = history->records;
    double least = 0;
    size_t at = 0;
    AUTO_BUF joined = {0};

    for (size_t i = 0; i + 1 < history->n_records; i++) {
        double ratio = (double)(records[i + 1].to_ns - records[i].from_ns) /
                       (double)(now_ns - records[i + 1].to_ns + NS_PER_SECOND);

        if (i == 0 || ratio < least) {
            least = ratio;
            at = i;
        }
    }
    join(history, &records[at], &records[at + 1], records[at + 1].to_ns - records[at].from_ns, &joined);
    if (!store(history, &records[at], &joined)) {
        history->n_lost++;
        remove_record(history, 0);
        return;
    }
    records[at].to_ns = records[at + 1].to_ns;
    remove_record(history, at + 1);
}

/* Parts of one key stay in the order in which they were put. */
static int compare_parts(const void *a, const void *b)
{
    const struct packed *one = a, *other = b;

    if (one->key != other->key)
        return one->key < other->key ? -1 : 1;
    return (one->start > other->start) - (one->start < other->start);
}

static void sort_open(const struct history *history, struct buf *out)
{
    const char *at = history->open.data, *end = at ? at + history->open.len : NULL;
    AUTO_BUF list = {0};

    for (struct packed part; (part = packing_peek(at, end)).key != UINT64_MAX; at = part.end)
        buf_put(&list, &part, sizeof(part));

    struct packed *parts = (struct packed *)list.data;
    size_t n = list.len / sizeof(*parts);
    if (n > 0)
        qsort(parts, n, sizeof(*parts), compare_parts);
    for (size_t first = 0, next = 0; first < n; first = next) {
        while (next < n && parts[next].key == parts[first].key)
            next++;
        put_sum(history, out, &parts[first], next - first, 0);
    }
    out->error = out->error ?: list.error ?: history->open.error;
}

/* Names can be freed only with the records that use them. So where they come and go fast, the history is shorter. */
static void make_room(struct history *history, uint64_t now_ns)
{
    if (history->n_records > 1 &&
        (now_ns - history->records[0].to_ns >= history->keep_ns || history->words.bytes > history->bytes_max / 2))
        remove_record(history, 0);
    if (history->n_records > 0 && __atomic_load_n(&history->n_readers, __ATOMIC_ACQUIRE) == 0)
        words_forget_before(&history->words, history->records[0].serial);
    while (history->n_records > 1 &&
           (history->n_records == HISTORY_RECORDS_MAX || history_bytes(history) > history->bytes_max))
        join_shortest(history, now_ns);
}

void history_close_record(struct history *history, uint64_t now_ns)
{
    struct record *record = &history->records[history->n_records];
    AUTO_BUF sorted = {0};

    *record = (struct record){history->open_from_ns, now_ns, history->words.record++};
    sort_open(history, &sorted);
    if (store(history, record, &sorted))
        history->n_records++;
    else
        history->n_lost++;
    buf_free(&history->open);
    history->open_from_ns = now_ns;
    make_room(history, now_ns);
}

/* What was going on at an earlier tick has ended since. */
static void forget_ended(struct activity *activity, uint64_t last_tick_ns)
{
    if (activity->oldest_at_ns < last_tick_ns)
        activity->oldest_us = 0;
    for (size_t i = 0; i < N_EXAMPLES; i++)
        activity->examples[i].is_ongoing &= activity->examples[i].at_ns >= last_tick_ns;
}

static int unpack(const struct history *history, const struct record *sum, struct window *ret)
{
    const char *end = sum->packed + sum->len;
    size_t n = 0;

    for (const char *at = sum->packed; at != end; at = packing_peek(at, end).end)
        n++;

    struct activity *activities = calloc(n + 1, sizeof(*activities));
    if (!activities)
        return -ENOMEM;

    struct packed packed = {.end = sum->packed};
    for (size_t i = 0; i < n; i++) {
        packed = packing_peek(packed.end, end);
        packing_get(&packed, &history->words, &activities[i]);
        forget_ended(&activities[i], sum->to_ns);
    }
    *ret = (struct window){sum->from_ns, sum->to_ns, n, activities};
    return 0;
}

/*
 * Sums records by halves. Added one by one, a culprit that came late would never get into a full tally, because each of
 * its seconds would be measured against the others' minutes. `packed` gets the memory that the sum points to.
 */
static struct record sum_records(const struct history *history, const struct record *records, size_t n,
                                 struct buf *packed)
{
    AUTO_BUF first_packed = {0};
    AUTO_BUF second_packed = {0};

    if (n == 1)
        return *records;

    struct record first = sum_records(history, records, n / 2, &first_packed);
    struct record second = sum_records(history, records + n / 2, n - n / 2, &second_packed);
    packed->error = first_packed.error ?: second_packed.error;
    if (packed->error == 0 && buf_reserve(packed, first.len + 1))
        join(history, &first, &second, 0, packed);
    return (struct record){first.from_ns, second.to_ns, .packed = packed->data, .len = packed->len};
}

int history_read(struct history *history, uint64_t from_ns, uint64_t to_ns, struct window *ret)
{
    uint64_t middle_ns = from_ns / 2 + to_ns / 2;
    const struct record *first = NULL;
    AUTO_BUF packed = {0};
    size_t n = 0;

    for (const struct record *one = history->records; one < history->records + history->n_records; one++) {
        uint64_t at_ns = one->from_ns / 2 + one->to_ns / 2;

        if ((at_ns >= from_ns && at_ns <= to_ns) || (one->from_ns < middle_ns && one->to_ns >= middle_ns)) {
            first = first ?: one;
            n++;
        }
    }
    if (!first)
        return -ENOENT;

    struct record sum = sum_records(history, first, n, &packed);
    int r = packed.error ?: unpack(history, &sum, ret);
    if (r == 0)
        __atomic_fetch_add(&history->n_readers, 1, __ATOMIC_RELAXED);
    return r;
}

void history_release(struct history *history, struct window *window)
{
    if (window->activities)
        __atomic_fetch_sub(&history->n_readers, 1, __ATOMIC_RELEASE);
    free(window->activities);
    *window = (struct window){0};
}

void history_visit(const struct history *history, const struct record *record, enum subject subject,
                   void (*visit)(void *context, const struct activity *activity), void *context)
{
    struct packed packed = {.end = record->packed};
    struct activity activity;

    while ((packed = packing_peek(packed.end, record->packed + record->len)).key != UINT64_MAX) {
        packing_get(&packed, &history->words, &activity);
        if (activity.subject > subject)
            return;
        if (activity.subject == subject)
            visit(context, &activity);
    }
}
