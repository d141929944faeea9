/* SPDX-License-Identifier: MIT */
#include "exporter/commands/report/growth.h"
#include "exporter/commands/report/print.h"
#include "tests/unit/unit.h"

#define MS UINT64_C(1000000)

static const struct metric waits = {METRIC_HISTOGRAM, "sched_cgroup_runqueue_wait_seconds", ""};
static const struct metric causes = {METRIC_COUNTER, "sched_cgroup_wait_cause_seconds_total", ""};
static const struct metric threads = {METRIC_COUNTER, "sched_cgroup_wait_kernel_seconds_total", ""};
static const struct metric oncpu = {METRIC_COUNTER, "sched_cgroup_oncpu_seconds_total", ""};
static const struct metric interrupted = {METRIC_COUNTER, "sched_cgroup_interrupted_seconds_total", ""};

struct counter {
    const struct metric *metric;
    const char *cgroup, *label, *value;
    uint64_t grown_ms;
};

static void add_counter(struct snapshot *snapshot, const struct counter *counter, uint64_t ms)
{
    const struct labels *labels = snapshot_label(snapshot, NULL, "cgroup", counter->cgroup);

    if (counter->label)
        labels = snapshot_label(snapshot, labels, counter->label, counter->value);
    snapshot_add(snapshot, counter->metric, labels, (wide_t)ms * MS);
}

/* The report of a second in which these counters grew, from a start that is not zero. `later` may hold histograms. */
static void assert_report(struct snapshot *later, const struct counter *counters, size_t n, const char *expected)
{
    AUTO_SNAPSHOT earlier = {0};
    AUTO_BUF text = {0};

    for (size_t i = 0; i < n; i++) {
        add_counter(&earlier, &counters[i], 5000);
        add_counter(later, &counters[i], 5000 + counters[i].grown_ms);
    }
    report_print(&text, &(struct options){0}, later, &earlier, 1000 * MS);
    assert_string_equal(buf_string(&text), expected);
}

TEST(a_victim_has_its_causes_and_its_own_kernel_threads)
{
    static const struct histogram_layout layout = {.n_buckets = 1};
    static const struct counter counters[] = {
        {&causes, "/api", "cause", "steal", 50},      {&causes, "/api", "cause", "kernel", 350},
        {&causes, "/api", "cause", "interrupt", 100}, {&threads, "/api", "thread", "rest", 49},
        {&threads, "/api", "thread", "kswapd", 300},  {&threads, "/api", "thread", "migration", 1},
        {&threads, "/db", "thread", "kworker", 400},
    };
    AUTO_SNAPSHOT later = {0};
    struct histogram *histogram =
        family_add_histogram(snapshot_family(&later, &waits), snapshot_label(&later, NULL, "cgroup", "/api"), &layout);

    histogram->sum_ns = (wide_t)500 * MS;
    histogram->buckets[0] = 7;
    assert_report(&later, counters, ARRAY_SIZE(counters),
                  "Measured for 1 s\n"
                  "\nWho waited longest, and why\n"
                  "  /api: 500 ms in 7 waits\n"
                  "    cause     70%    350 ms  kernel\n"
                  "    cause     20%    100 ms  interrupt\n"
                  "    cause     10%     50 ms  steal\n"
                  "    thread    60%    300 ms  kswapd\n"
                  "    thread    10%     49 ms  rest\n");
}

TEST(interrupted_time_is_a_share_of_the_time_on_a_cpu_and_a_small_share_is_left_out)
{
    static const struct counter counters[] = {
        {&oncpu, "/large", NULL, NULL, 60000},        {&oncpu, "/api", NULL, NULL, 800},
        {&interrupted, "/api", "by", "steal", 80},    {&interrupted, "/api", "by", "interrupt", 400},
        {&interrupted, "/large", "by", "steal", 500},
    };
    AUTO_SNAPSHOT later = {0};

    assert_report(&later, counters, ARRAY_SIZE(counters),
                  "Measured for 1 s\n"
                  "\nWho lost time while on a CPU\n"
                  "  /api: 400 ms to interrupt, 50% of its 800 ms on a CPU\n"
                  "  /api: 80 ms to steal, 10% of its 800 ms on a CPU\n");
}

TEST(a_service_that_has_started_again_from_zero_shows_its_new_counts)
{
    static const struct histogram_layout layout = {.n_buckets = 1};
    AUTO_SNAPSHOT earlier = {0};
    AUTO_SNAPSHOT later = {0};
    struct histogram *then = family_add_histogram(snapshot_family(&earlier, &waits), NULL, &layout);
    struct histogram *now = family_add_histogram(snapshot_family(&later, &waits), NULL, &layout);

    /* It has had fewer waits since, but longer ones. */
    then->buckets[0] = 2000;
    then->sum_ns = 10;
    now->buckets[0] = 7;
    now->sum_ns = 500;

    const struct histogram *grown = growth_of(&later, &earlier, waits.name)->histogram;
    assert_int_equal(growth_count(grown), 7);
    assert_int_equal(grown->sum_ns, 500);
}

RUN_TESTS(CASE(a_service_that_has_started_again_from_zero_shows_its_new_counts),
          CASE(a_victim_has_its_causes_and_its_own_kernel_threads),
          CASE(interrupted_time_is_a_share_of_the_time_on_a_cpu_and_a_small_share_is_left_out))
