/* SPDX-License-Identifier: MIT */
#include "exporter/registry/recorder.h"

#include <sys/param.h>

#include "exporter/base/util.h"
#include "exporter/registry/growth.h"

/* A CPU with less softirq time than this in a tick is left out, so that 256 CPUs do not fill the history. */
#define BUSY_SOFTIRQ_US 50000

enum reading {
    READ_HISTOGRAM,
    READ_SECONDS,
    READ_COUNT,
    READ_AGE,
};

static const struct {
    const char *metric;
    enum reading reading;
    enum subject subject;
    const char *label, *name; /* an activity is named by a label's value, or else by a fixed name */
} recorded[] = {
    {"sched_runqueue_wait_seconds", READ_HISTOGRAM, SUBJECT_WAITS, "kind"},
    {"sched_throttled_seconds", READ_HISTOGRAM, SUBJECT_WAITS, NULL, "throttled"},
    {"sched_runqueue_oldest_wait_seconds", READ_AGE, SUBJECT_NODE, NULL, NODE_NAME},
    {"sched_context_switches_total", READ_COUNT, SUBJECT_NODE, NULL, NODE_NAME},
    {"sched_oncpu_seconds", READ_HISTOGRAM, SUBJECT_ONCPU, "end"},
    {"sched_offcpu_seconds", READ_HISTOGRAM, SUBJECT_OFFCPU, "state"},
    {"sched_softirq_duration_seconds", READ_HISTOGRAM, SUBJECT_SOFTIRQ, "vector"},
    {"sched_cpu_softirq_seconds_total", READ_SECONDS, SUBJECT_SOFTIRQ_CPU, "cpu"},
    {"sched_function_duration_seconds", READ_HISTOGRAM, SUBJECT_FUNCTION, "probe"},
    {"sched_function_oldest_call_seconds", READ_AGE, SUBJECT_FUNCTION, "probe"},
    {"sched_probe_hits_total", READ_COUNT, SUBJECT_HITS, "probe"},
    {"sched_exporter_dropped_total", READ_COUNT, SUBJECT_DROPS, "reason"},
};

/* Returns whether there is anything to record. */
static bool read_series(struct activity *activity, enum reading reading, const struct series *series, uint64_t now_ns)
{
    if (reading == READ_COUNT)
        return (activity->figures.count = (uint64_t)series->value) > 0;
    if (reading == READ_SECONDS)
        return (activity->figures.total_us = (uint64_t)(series->value / NS_PER_US)) >= BUSY_SOFTIRQ_US;
    if (reading == READ_AGE) {
        activity->oldest_us = (uint64_t)(series->value / NS_PER_US);
        activity->oldest_at_ns = activity->oldest_us > 0 ? now_ns : 0;
        return true;
    }

    const struct histogram *histogram = series->histogram;
    for (size_t i = 0; i < histogram->layout->n_buckets; i++) {
        int bucket = histogram_octave(histogram->layout, i) - ACTIVITY_FLOOR_LOG2;

        activity->buckets[MIN(MAX(bucket, 0), ACTIVITY_BUCKETS - 1)] += histogram->buckets[i];
    }
    activity->figures.total_us = (uint64_t)(histogram->sum_ns / NS_PER_US);
    return activity_count(activity) > 0;
}

void recorder_put(struct history *history, struct snapshot *later, const struct snapshot *earlier, uint64_t now_ns)
{
    for (size_t i = 0; i < ARRAY_SIZE(recorded); i++) {
        for (const struct series *one = growth_of(later, earlier, recorded[i].metric); one; one = one->next) {
            struct activity activity = {recorded[i].subject};
            const char *name = recorded[i].name ?: series_label(one, recorded[i].label);

            if (!read_series(&activity, recorded[i].reading, one, now_ns))
                continue;
            activity.name = history_word(history, streq(series_label(one, "priority"), "low") ? "low_priority" : name);
            history_put(history, &activity);
        }
    }
}
