/* SPDX-License-Identifier: MIT */
/* One walk over the fields both packs and unpacks, so the two cannot disagree. Numbers are varints. */
#include "exporter/history/packing.h"

#include "exporter/base/util.h"

#define VARINT_MAX 10
#define PACKED_MAX (sizeof(struct activity) / sizeof(uint64_t) * VARINT_MAX + 64)
#define SUBJECT_SHIFT 32

#define N_NUMBERS(type, first, end) ((offsetof(type, end) - offsetof(type, first)) / sizeof(uint64_t))

struct coder {
    uint8_t *at;
    const struct words *words; /* NULL while packing */
};

static inline void code_number(struct coder *coder, uint64_t *number)
{
    if (!coder->words) {
        uint64_t rest = *number;

        for (; rest >= 0x80; rest >>= 7)
            *coder->at++ = (uint8_t)(rest | 0x80);
        *coder->at++ = (uint8_t)rest;
        return;
    }
    *number = 0;
    for (unsigned shift = 0;; shift += 7) {
        *number |= (uint64_t)(*coder->at & 0x7f) << shift;
        if (*coder->at++ < 0x80)
            return;
    }
}

/* A mask says which of up to 64 numbers are not zero. */
static void code_numbers(struct coder *coder, void *first, size_t n)
{
    uint64_t *numbers = first, mask = 0;

    for (size_t i = 0; !coder->words && i < n; i++)
        mask |= (uint64_t)(numbers[i] != 0) << i;
    code_number(coder, &mask);
    for (; mask != 0; mask &= mask - 1)
        code_number(coder, &numbers[__builtin_ctzll(mask)]);
}

/* Returns whether there is a word. */
static bool code_word(struct coder *coder, const char **word)
{
    uint64_t number = words_number(*word);

    code_number(coder, &number);
    if (coder->words)
        *word = words_at(coder->words, number);
    return number != 0;
}

static void code_tallies(struct coder *coder, struct tally *list, size_t n)
{
    for (size_t i = 0; i < n && code_word(coder, &list[i].name); i++)
        code_number(coder, &list[i].us);
}

static void code_task(struct coder *coder, struct example_task *task)
{
    code_word(coder, &task->comm);
    code_word(coder, &task->cgroup);
    code_number(coder, &task->pid);
    code_number(coder, &task->tid);
    code_number(coder, &task->is_realtime);
}

static void code_activity(struct coder *coder, struct activity *activity)
{
    code_word(coder, &activity->path);
    code_word(coder, &activity->command);
    code_word(coder, &activity->alias);
    code_numbers(coder, &activity->flags, N_NUMBERS(struct activity, flags, buckets));
    code_numbers(coder, activity->buckets, N_NUMBERS(struct activity, buckets, culprits));
    code_tallies(coder, TALLIES(activity->culprits));
    code_tallies(coder, TALLIES(activity->kernel_threads));
    code_tallies(coder, TALLIES(activity->jobs));
    code_tallies(coder, TALLIES(activity->threads));
    for (struct example_stall *stall = activity->examples; stall < activity->examples + N_EXAMPLES; stall++) {
        code_numbers(coder, stall, N_NUMBERS(struct example_stall, wait_us, task));
        if (stall->wait_us == 0)
            continue;
        code_task(coder, &stall->task);
        code_task(coder, &stall->holder);
    }
}

void packing_put(struct buf *out, const struct activity *activity)
{
    uint8_t head[3 * VARINT_MAX], body[PACKED_MAX];
    struct coder in_head = {head}, in_body = {body};

    code_activity(&in_body, (struct activity *)activity);
    code_number(&in_head, &(uint64_t){activity->subject});
    code_number(&in_head, &(uint64_t){words_number(activity->name)});
    code_number(&in_head, &(uint64_t){(uint64_t)(in_body.at - body)});
    if (!buf_reserve(out, sizeof(head) + (size_t)(in_body.at - body)))
        return;
    buf_put(out, head, (size_t)(in_head.at - head));
    buf_put(out, body, (size_t)(in_body.at - body));
}

/* Returns the key, and leaves the coder at the body. */
static uint64_t read_head(struct coder *coder, uint64_t *ret_len)
{
    uint64_t subject = 0, name = 0;

    code_number(coder, &subject);
    code_number(coder, &name);
    code_number(coder, ret_len);
    return subject << SUBJECT_SHIFT | name;
}

struct packed packing_peek(const char *at, const char *end)
{
    static const struct words none;
    struct coder coder = {(uint8_t *)at, &none};
    uint64_t len = 0;

    if (at == end)
        return (struct packed){UINT64_MAX, at, at};

    uint64_t key = read_head(&coder, &len);
    return (struct packed){key, at, (const char *)coder.at + len};
}

void packing_get(const struct packed *packed, const struct words *words, struct activity *ret)
{
    struct coder coder = {(uint8_t *)packed->start, words};
    uint64_t len = 0, key = read_head(&coder, &len);

    *ret = (struct activity){(enum subject)(key >> SUBJECT_SHIFT), words_at(words, (uint32_t)key)};
    code_activity(&coder, ret);
}
