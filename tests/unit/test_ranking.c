/* SPDX-License-Identifier: MIT */
#include "exporter/base/clock.h"
#include "exporter/base/ranking.h"
#include "tests/unit/unit.h"

#define MS 1000000ULL
#define N_KEYS 60

static const struct ranking_rules rules = {.max_named = 5, .heavy_ns = 10 * MS};

static void add(struct ranking *ranking, uint64_t key, uint64_t ns, uint64_t second)
{
    if (!ranking_add_named(ranking, &rules, key, ns, second * NS_PER_SECOND))
        ranking_offer(ranking, &rules, key, ns, second * NS_PER_SECOND);
}

TEST(a_name_comes_with_its_first_heavy_second_and_goes_after_five_quiet_minutes)
{
    struct ranking ranking = {0};

    add(&ranking, 7, 9 * MS, 1);
    assert_int_equal(ranking.n_named, 0);
    add(&ranking, 7, 10 * MS, 2);
    assert_int_equal(ranking.entries[0].total_ns, 10 * MS);
    assert_int_equal(ranking.rest_ns, 9 * MS);

    add(&ranking, 7, MS, 200);
    ranking_age(&ranking, 301 * NS_PER_SECOND);
    assert_int_equal(ranking.n_named, 1);
    ranking_age(&ranking, 302 * NS_PER_SECOND);
    assert_int_equal(ranking.n_named, 0);
    ranking_free(&ranking);
}

TEST(only_a_clearly_heavier_key_takes_a_name_away)
{
    struct ranking ranking = {0};

    for (uint64_t key = 0; key < 5; key++)
        add(&ranking, key, (20 + key) * MS, 1);
    add(&ranking, 5, 25 * MS, 1);
    assert_int_equal(ranking.rest_ns, 25 * MS);
    add(&ranking, 6, 90 * MS, 1);
    assert_int_equal(ranking.n_named, 5);
    assert_int_equal(ranking_lightest(&ranking)->key, 1);
    ranking_free(&ranking);
}

TEST(a_crowd_of_light_keys_does_not_keep_a_heavy_one_out)
{
    struct ranking ranking = {0};
    uint64_t second = 1;

    for (; second < 400; second++) {
        ranking_age(&ranking, second * NS_PER_SECOND);
        add(&ranking, second, 15 * MS, second);
    }
    uint64_t rest_ns = ranking.rest_ns;
    assert_int_equal(ranking.n_entries, 160);
    add(&ranking, second, 900 * MS, second);
    assert_int_equal(ranking.rest_ns, rest_ns);
    ranking_free(&ranking);
}

TEST(no_total_falls_and_no_time_is_lost_in_a_changing_cast)
{
    struct ranking ranking = {0};
    uint64_t shown_ns[N_KEYS] = {0}, shown_at[N_KEYS] = {0}, random = 1, returns = 0;

    for (uint64_t second = 1; second < 3000; second++) {
        uint64_t grown_ns = -ranking.rest_ns;

        random = random * 6364136223846793005 + 1442695040888963407;
        uint64_t ns = (random >> 20) % (500 * MS);
        ranking_age(&ranking, second * NS_PER_SECOND);
        add(&ranking, (random >> 50) % N_KEYS, ns, second);

        assert_in_range(ranking.n_named, 0, 5);
        for (const struct ranked *named = ranking.entries; named < ranking.entries + ranking.n_named; named++) {
            if (named->total_ns == ns && second - shown_at[named->key] > 300)
                shown_ns[named->key] = 0; /* its series had gone stale */
            assert_true(named->total_ns >= shown_ns[named->key]);
            returns += shown_ns[named->key] > 0 && shown_at[named->key] < second - 1;
            grown_ns += named->total_ns - shown_ns[named->key];
            shown_ns[named->key] = named->total_ns;
            shown_at[named->key] = second;
        }
        assert_int_equal(grown_ns + ranking.rest_ns, ns);
    }
    assert_true(returns > 100);
    ranking_free(&ranking);
}

RUN_TESTS(CASE(a_name_comes_with_its_first_heavy_second_and_goes_after_five_quiet_minutes),
          CASE(only_a_clearly_heavier_key_takes_a_name_away), CASE(a_crowd_of_light_keys_does_not_keep_a_heavy_one_out),
          CASE(no_total_falls_and_no_time_is_lost_in_a_changing_cast))
