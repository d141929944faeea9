/* SPDX-License-Identifier: MIT */
/* A profile as pprof's profile.proto, and as the folded text that flame graph tools read. */
#include <time.h>

#include "exporter/base/clock.h"
#include "exporter/base/util.h"
#include "exporter/collectors/stacks/profile.h"
#include "metrics/proto.h"

enum {
    PROFILE_SAMPLE_TYPE = 1,
    PROFILE_SAMPLE = 2,
    PROFILE_MAPPING = 3,
    PROFILE_LOCATION = 4,
    PROFILE_FUNCTION = 5,
    PROFILE_STRING = 6,
    PROFILE_TIME = 9,
    PROFILE_DURATION = 10,
    PROFILE_PERIOD_TYPE = 11,
    PROFILE_PERIOD = 12,
    TYPE_NAME = 1,
    TYPE_UNIT = 2,
    SAMPLE_LOCATION = 1,
    SAMPLE_VALUE = 2,
    SAMPLE_LABEL = 3,
    LABEL_KEY = 1,
    LABEL_TEXT = 2,
    ANY_ID = 1,
    MAPPING_HAS_FUNCTIONS = 7,
    LOCATION_MAPPING = 2,
    LOCATION_LINE = 4,
    LINE_FUNCTION = 1,
    FUNCTION_NAME = 2,
    FUNCTION_SYSTEM_NAME = 3,
};

#define THE_MAPPING 1

static const struct sample *samples_of(const struct profile *profile, size_t *ret_n)
{
    *ret_n = profile->samples.len / sizeof(struct sample);
    return (const struct sample *)profile->samples.data;
}

static void put_pair(struct buf *out, unsigned field, unsigned first_field, uint64_t first, unsigned second_field,
                     uint64_t second)
{
    size_t message = proto_begin(out, field);

    proto_put_uint(out, first_field, first);
    proto_put_uint(out, second_field, second);
    proto_end(out, message);
}

static void put_sample(struct profile *profile, struct buf *out, const struct sample *sample)
{
    static const char *const keys[] = {"task", "cgroup", "state", "waker", "waker_cgroup"};
    const uint32_t texts[] = {sample->task, sample->cgroup, sample->state, sample->waker, sample->waker_cgroup};
    size_t message = proto_begin(out, PROFILE_SAMPLE);

    for (size_t i = 0; i < sample->n_frames; i++)
        proto_put_uint(out, SAMPLE_LOCATION, sample->frames[i]);
    proto_put_uint(out, SAMPLE_VALUE, sample->value);
    for (size_t i = 0; i < ARRAY_SIZE(keys); i++)
        if (texts[i] != 0)
            put_pair(out, SAMPLE_LABEL, LABEL_KEY, profile_intern(profile, keys[i]), LABEL_TEXT, texts[i]);
    proto_end(out, message);
}

/* Frames have names but no addresses, so a name's string number also serves as its function id and location id. */
static void put_location(struct buf *out, uint32_t id)
{
    size_t location = proto_begin(out, PROFILE_LOCATION);
    proto_put_uint(out, ANY_ID, id);
    proto_put_uint(out, LOCATION_MAPPING, THE_MAPPING);
    size_t line = proto_begin(out, LOCATION_LINE);
    proto_put_uint(out, LINE_FUNCTION, id);
    proto_end(out, line);
    proto_end(out, location);

    size_t function = proto_begin(out, PROFILE_FUNCTION);
    proto_put_uint(out, ANY_ID, id);
    proto_put_uint(out, FUNCTION_NAME, id);
    proto_put_uint(out, FUNCTION_SYSTEM_NAME, id); /* so that pprof demangles it */
    proto_end(out, function);
}

void profile_encode_pprof(struct profile *profile, struct buf *out)
{
    bool by_time = profile->request.by_time;
    size_t n;
    const struct sample *samples = samples_of(profile, &n);
    uint32_t type = profile_intern(profile, by_time ? "offcpu" : "switches");
    uint32_t unit = profile_intern(profile, by_time ? "nanoseconds" : "count");

    put_pair(out, PROFILE_SAMPLE_TYPE, TYPE_NAME, type, TYPE_UNIT, unit);
    /* Pyroscope merges only profiles that have a period. */
    put_pair(out, PROFILE_PERIOD_TYPE, TYPE_NAME, type, TYPE_UNIT, unit);
    proto_put_uint(out, PROFILE_PERIOD, 1);
    for (size_t i = 0; i < n; i++)
        put_sample(profile, out, &samples[i]);
    put_pair(out, PROFILE_MAPPING, ANY_ID, THE_MAPPING, MAPPING_HAS_FUNCTIONS, true);
    for (uint32_t number = 0; number < profile->strings.len / sizeof(char *); number++) {
        if (number > 0)
            put_location(out, number);
        proto_put_string(out, PROFILE_STRING, profile_string(profile, number));
    }
    proto_put_uint(out, PROFILE_TIME, (uint64_t)time(NULL) * NS_PER_SECOND - profile->duration_ns);
    proto_put_uint(out, PROFILE_DURATION, profile->duration_ns);
}

static int compare_stacks(const void *a, const void *b)
{
    const struct sample *one = a, *other = b;

    if (one->task != other->task)
        return one->task < other->task ? -1 : 1;
    return memcmp(one->frames, other->frames, sizeof(one->frames));
}

void profile_encode_folded(struct profile *profile, struct buf *out)
{
    size_t n;
    const struct sample *samples = samples_of(profile, &n);
    uint64_t value = 0;

    if (n > 0)
        qsort(profile->samples.data, n, sizeof(*samples), compare_stacks);
    for (size_t i = 0; i < n; i++) {
        value += samples[i].value;
        if (i + 1 < n && compare_stacks(&samples[i], &samples[i + 1]) == 0)
            continue;
        buf_puts(out, profile_string(profile, samples[i].task));
        for (size_t frame = samples[i].n_frames; frame-- > 0;) {
            buf_puts(out, samples[i].task != 0 || frame + 1 < samples[i].n_frames ? ";" : "");
            buf_puts(out, profile_string(profile, samples[i].frames[frame]));
        }
        buf_putc(out, ' ');
        buf_put_u64(out, profile->request.by_time ? (value + 500) / 1000 : value);
        buf_putc(out, '\n');
        value = 0;
    }
}
