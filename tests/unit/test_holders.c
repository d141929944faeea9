/* SPDX-License-Identifier: MIT */
#include "exporter/collectors/sched/holders.h"
#include "tests/unit/unit.h"

#define US 1000ULL
#define MS 1000000ULL
#define START_NS (1000 * MS)

enum {
    IDLE,
    HOG = 100,
    OTHER,
    EXPORTER,
};

static struct sched_cpu cpu;

static struct hold hold_of(unsigned tid, uint64_t from_ns, uint64_t length_ns)
{
    return (struct hold){
        START_NS + from_ns + length_ns, (uint32_t)(length_ns >> HOLD_UNIT_SHIFT), {.pid = tid, .tid = tid}};
}

static void log_slice(unsigned tid, uint64_t from_ns, uint64_t length_ns)
{
    cpu.holds[++cpu.latest_hold % HOLDS] = hold_of(tid, from_ns, length_ns);
}

static void clear_log(void)
{
    memset(cpu.holds, 0, sizeof(cpu.holds));
}

static struct wait_part part_of(uint64_t from_ns, uint64_t to_ns)
{
    return (struct wait_part){START_NS + from_ns, START_NS + to_ns};
}

static struct holder find(struct wait_part part)
{
    return holder_find(&(struct holder_search){.cpu = &cpu}, &part, wait_part_ns(&part));
}

TEST(the_holder_has_the_most_time_within_the_wait)
{
    clear_log();
    log_slice(OTHER, 0, 500 * MS);
    for (uint64_t i = 0; i < 10; i++) {
        log_slice(HOG, 500 * MS + i * 4 * MS, 3 * MS);
        log_slice(OTHER, 503 * MS + i * 4 * MS, MS);
    }
    log_slice(OTHER, 540 * MS, 500 * MS);

    struct holder holder = find(part_of(495 * MS, 542 * MS));
    assert_int_equal(holder.by, HELD_BY_TASK);
    assert_int_equal(holder.task.tid, HOG);
    assert_in_range(holder.held_ns, 29900 * US, 30 * MS);
    assert_int_equal(find(part_of(450 * MS, 542 * MS)).task.tid, OTHER);
}

TEST(one_sampled_slice_is_a_bystander_and_many_are_a_holder)
{
    clear_log();
    log_slice(HOG, 0, 900 * US);
    for (uint64_t i = 0; i < 5; i++)
        log_slice(OTHER, (i + 1) * HOLD_SAMPLE_NS, 10 * US);
    assert_int_equal(find(part_of(0, 1500 * US)).task.tid, HOG);
    assert_int_equal(find(part_of(0, 6 * MS)).task.tid, OTHER);
}

TEST(a_full_log_of_different_tasks_is_searched)
{
    clear_log();
    for (unsigned i = 0; i < 3 * HOLDS; i++)
        log_slice(i == 3 * HOLDS - 100 ? HOG : 2048 * (i + 1), 2 * MS * i, i == 3 * HOLDS - 100 ? 2 * MS : MS);
    assert_int_equal(find(part_of(0, 6 * MS * HOLDS)).task.tid, HOG);
}

TEST(the_slice_in_progress_counts_and_an_ignored_process_does_not)
{
    struct wait_part part = part_of(0, 20 * MS);
    struct holder_search search = {&cpu, hold_of(HOG, 15 * MS, 5 * MS)};

    clear_log();
    log_slice(OTHER, 0, 3 * MS);
    log_slice(EXPORTER, 3 * MS, 12 * MS);
    assert_int_equal(holder_find(&search, &part, 20 * MS).task.tid, EXPORTER);
    search.ignored_pid = EXPORTER;
    assert_int_equal(holder_find(&search, &part, 20 * MS).task.tid, HOG);
}

TEST(taken_time_wins_only_if_it_is_a_large_share)
{
    struct wait_part part = part_of(0, 40 * MS);

    clear_log();
    for (unsigned i = 0; i < 40; i++)
        log_slice(HOG + i, i * MS, MS);
    part.taken_ns[TAKER_INTERRUPT] = 5 * MS;
    assert_int_equal(find(part).by, HELD_BY_TASK);

    part.taken_ns[TAKER_INTERRUPT] = 30 * MS;
    assert_int_equal(find(part).by, HELD_BY_INTERRUPT);
    assert_int_equal(find(part).held_ns, 30 * MS);
    assert_int_equal(find(part).task.tid, 0);

    part.taken_ns[TAKER_STEAL] = 50 * MS;
    assert_int_equal(find(part).by, HELD_BY_STEAL);
    assert_int_not_equal(find(part).task.tid, 0);
}

TEST(nobody_is_named_without_evidence)
{
    struct wait_part part = part_of(0, 10 * MS);

    clear_log();
    assert_int_equal(find(part).by, HELD_BY_UNKNOWN);
    log_slice(IDLE, 0, 9 * MS);
    log_slice(HOG, 9 * MS, MS);
    assert_int_equal(find(part).by, HELD_BY_IDLE);
    assert_int_equal(holder_find(&(struct holder_search){.cpu = &cpu}, &part, 100 * MS).by, HELD_BY_UNKNOWN);
}

RUN_TESTS(CASE(the_holder_has_the_most_time_within_the_wait),
          CASE(one_sampled_slice_is_a_bystander_and_many_are_a_holder), CASE(a_full_log_of_different_tasks_is_searched),
          CASE(the_slice_in_progress_counts_and_an_ignored_process_does_not),
          CASE(taken_time_wins_only_if_it_is_a_large_share), CASE(nobody_is_named_without_evidence))
