/* SPDX-License-Identifier: MIT */
#include "exporter/base/clock.h"
#include "exporter/loader/slot_contest.h"
#include "tests/unit/unit.h"

#define NOW_NS (1000 * NS_PER_SECOND)
#define N_SLOTS 8

/* A name that was found `age` seconds ago, has just run, and wants this many thousandths of a CPU. */
static struct cgroup_name name_of(uint64_t age, uint64_t thousandths)
{
    return (struct cgroup_name){.life = {.born_ns = 1},
                                .since_ns = NOW_NS - age * NS_PER_SECOND,
                                .is_ripe = true,
                                .ran_ns = NOW_NS,
                                .demand = {thousandths * NS_PER_SECOND / 1000}};
}

struct table {
    struct cgroup_name names[N_SLOTS], *incumbents[N_SLOTS];
    struct contest contest;
};

static void fill(struct table *table, struct cgroup_name name)
{
    for (uint32_t i = 0; i < N_SLOTS; i++) {
        table->names[i] = name;
        table->names[i].number = i;
        table->incumbents[i] = &table->names[i];
    }
    table->contest = (struct contest){NOW_NS, N_SLOTS, table->incumbents, N_SLOTS};
}

TEST(the_unused_give_way_first_then_the_dead_then_the_idle_and_nobody_else)
{
    struct cgroup_name newcomers[4];
    struct table table;

    fill(&table, name_of(500, 1));
    table.names[2].ran_ns = NOW_NS - NAME_IDLE_NS;
    table.names[4].dead_since_ns = NOW_NS;
    table.names[6].ran_ns = table.names[6].life.born_ns = 0;
    for (size_t i = 0; i < ARRAY_SIZE(newcomers); i++)
        newcomers[i] = name_of(500, 1);
    contest_begin(&table.contest);
    assert_ptr_equal(contest_enter(&table.contest, &newcomers[0]), &table.names[6]);
    assert_ptr_equal(contest_enter(&table.contest, &newcomers[1]), &table.names[4]);
    assert_ptr_equal(contest_enter(&table.contest, &newcomers[2]), &table.names[2]);
    assert_null(contest_enter(&table.contest, &newcomers[3]));
}

TEST(only_a_clearly_busier_newcomer_displaces_the_quietest_incumbent)
{
    struct cgroup_name heavy = name_of(500, 300), similar = name_of(500, 290);
    struct table table;

    fill(&table, name_of(500, 200));
    table.names[5].demand.per_second_ns /= 2;
    contest_begin(&table.contest);
    assert_ptr_equal(contest_enter(&table.contest, &heavy), &table.names[5]);
    assert_null(contest_enter(&table.contest, &similar));
}

TEST(busy_young_names_take_only_a_quarter_of_the_slots)
{
    struct cgroup_name jobs[N_SLOTS];
    struct table table;
    size_t n_winners = 0;

    fill(&table, name_of(500, 1));
    contest_begin(&table.contest);
    for (size_t i = 0; i < ARRAY_SIZE(jobs); i++) {
        jobs[i] = name_of(1, 1000);
        n_winners += contest_enter(&table.contest, &jobs[i]) != NULL;
    }
    assert_int_equal(n_winners, N_SLOTS / 4);
}

TEST(a_quiet_service_wins_a_slot_back_from_a_table_full_of_jobs)
{
    struct cgroup_name service = name_of(500, 1);
    struct table table;

    fill(&table, name_of(1, 1000));
    contest_begin(&table.contest);
    assert_non_null(contest_enter(&table.contest, &service));
}

TEST(a_guest_that_must_stand_in_displaces_a_unit_that_can_fall_back_and_no_busy_service)
{
    struct cgroup_name guests[2] = {name_of(500, 0), name_of(500, 0)};
    struct table table;

    fill(&table, name_of(500, 500));
    guests[0].is_needed = guests[1].is_needed = table.names[3].has_fallback = true;
    contest_begin(&table.contest);
    assert_ptr_equal(contest_enter(&table.contest, &guests[0]), &table.names[3]);
    assert_null(contest_enter(&table.contest, &guests[1]));
}

RUN_TESTS(CASE(the_unused_give_way_first_then_the_dead_then_the_idle_and_nobody_else),
          CASE(only_a_clearly_busier_newcomer_displaces_the_quietest_incumbent),
          CASE(busy_young_names_take_only_a_quarter_of_the_slots),
          CASE(a_quiet_service_wins_a_slot_back_from_a_table_full_of_jobs),
          CASE(a_guest_that_must_stand_in_displaces_a_unit_that_can_fall_back_and_no_busy_service))
