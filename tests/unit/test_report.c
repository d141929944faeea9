/* SPDX-License-Identifier: MIT */
#include "exporter/registry/growth.h"
#include "exporter/summary/render.h"
#include "tests/unit/scenes.h"

static const struct metric waits = {METRIC_HISTOGRAM, "sched_cgroup_runqueue_wait_seconds", ""};

static void assert_cgroups(const struct scene *scene, const char *expected)
{
    struct stage *stage = stage_scene(scene);
    AUTO_BUF text = {0};

    render_cgroups(&text, &stage->window);
    assert_string_equal(buf_string(&text), expected);
    stage_free(stage);
}

TEST(a_victim_has_its_causes_and_its_own_kernel_threads)
{
    static const struct scene scene = {
        {CGROUP("/api", .figures = {.steal_us = 50 * MS, .kernel_us = 350 * MS, .interrupt_us = 100 * MS},
                .buckets[0] = 7, .kernel_threads = {{"kswapd", 300 * MS}, {"kworker", 49 * MS}, {"migration", MS}}),
         CGROUP("/db", .kernel_threads = {{"kworker", 400 * MS}})}};

    assert_cgroups(&scene, "\nWho waited longest, and why\n"
                           "  /api: 500 ms in 7 waits\n"
                           "    cause     70%    350 ms  kernel\n"
                           "    cause     20%    100 ms  interrupt\n"
                           "    cause     10%     50 ms  steal\n"
                           "    thread    60%    300 ms  kswapd\n"
                           "    thread    10%     49 ms  kworker\n");
}

TEST(interrupted_time_is_a_share_of_the_time_on_a_cpu_and_a_small_share_is_left_out)
{
    static const struct scene scene = {
        {CGROUP("/large", .figures = {60 * S, .stolen_us = 500 * MS}),
         CGROUP("/api", .figures = {800 * MS, .interrupted_us = 400 * MS, .stolen_us = 80 * MS})}};

    assert_cgroups(&scene, "\nWho lost time to interrupts while on a CPU\n"
                           "  /api: 400 ms, 50% of its 800 ms on a CPU\n"
                           "\nWho lost time to the hypervisor while on a CPU\n"
                           "  /api: 80 ms, 10% of its 800 ms on a CPU\n");
}

static void assert_json_contains(const struct scene *scene, const char *part)
{
    struct stage *stage = stage_scene(scene);
    AUTO_BUF json = {0};

    summary_make(&stage->situation, &stage->summary);
    render_json_members(&json, &stage->summary);
    assert_contains(buf_string(&json), part);
    stage_free(stage);
}

TEST(a_quantile_is_never_above_the_longest_wait)
{
    static const struct scene scene = {
        {CGROUP("/api", .figures.neighbor_us = 9 * S, .buckets[23] = 2, .longest_us = 5 * S)}};

    assert_json_contains(&scene, "\"p90\":5,\"p99\":5,");
}

/* 7,000 waits lie evenly between 1 and 8 s. */
TEST(the_quantiles_of_an_even_spread_are_exact)
{
    static const struct scene scene = {
        {CGROUP("/api", .figures.neighbor_us = 31500 * S, .buckets = {[21] = 1000, [22] = 2000, [23] = 4000})}};

    assert_json_contains(&scene, "\"p50\":4.5,\"p90\":7.3,\"p99\":7.93,\"p999\":7.993");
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

RUN_TESTS(CASE(the_quantiles_of_an_even_spread_are_exact), CASE(a_quantile_is_never_above_the_longest_wait),
          CASE(a_service_that_has_started_again_from_zero_shows_its_new_counts),
          CASE(a_victim_has_its_causes_and_its_own_kernel_threads),
          CASE(interrupted_time_is_a_share_of_the_time_on_a_cpu_and_a_small_share_is_left_out))
