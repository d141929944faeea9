/* SPDX-License-Identifier: MIT */
#include "exporter/base/clock.h"
#include "exporter/collectors/sched/slot_rows.h"
#include "tests/unit/unit.h"

#define N_SLOTS (SLOT_FIRST_NAMED + LENT_ROWS)
#define OLDEST SLOT_FIRST_NAMED
#define NEWEST (N_SLOTS - 1)

TEST(a_row_is_taken_back_only_after_a_switch_and_loses_nothing)
{
    static struct sched_cpu cpu;
    static struct slot_row shared[N_SLOTS];
    static struct cgroup_slot by_slot[N_SLOTS];
    struct cgroup_name victim = {.number = 7};
    const struct object object = {.n_cpus = 1, .rows = &cpu};
    const struct cgroup_slots slots = {.n_slots = N_SLOTS, .slots = by_slot};
    struct slot_row *row = &cpu.lent.rows[0];
    struct pairs pairs = {0};
    struct slot_rows rows;

    assert_int_equal(slot_rows_init(&rows, &object, &(struct kernel){.n_cpus_online = 256, .n_rows = 1}, N_SLOTS), 0);
    rows.shared = shared;
    by_slot[OLDEST].name = &victim;
    for (size_t slot = OLDEST; slot <= NEWEST; slot++)
        cpu.lent.places[slot] = (__u8)++cpu.lent.n_lent;
    *row = (struct slot_row){.times.oncpu_ns = 100, .buckets[3] = 2, .slow_wakeups_us = 5};
    row->pending = 900 << PENDING_SHIFT | (CULPRIT_FIRST_FAMILY + FAMILY_KSOFTIRQD);
    shared[OLDEST].times.oncpu_ns = 10;

    for (int half_tick = 0; half_tick < 3; half_tick++)
        slot_rows_take_back(&rows, &pairs, &slots);
    assert_int_equal(cpu.lent.places[OLDEST], PLACE_RECALLED | 1);
    assert_int_equal(cpu.lent.n_returned, 0);
    assert_int_equal(slot_rows_sum(&rows, OLDEST).times.oncpu_ns, 110);

    row->times.oncpu_ns++; /* by a probe that had found the row just before */
    cpu.slice_since_ns = clock_now_ns() + 1;
    slot_rows_take_back(&rows, &pairs, &slots);
    assert_int_equal(cpu.lent.places[OLDEST], 0);
    assert_int_equal(cpu.lent.places[NEWEST], LENT_ROWS);
    assert_int_not_equal(cpu.lent.n_returned, 0);
    assert_memory_equal(row, &(struct slot_row){0}, sizeof(*row));

    struct slot_row sums = slot_rows_sum(&rows, OLDEST);
    assert_true(sums.times.oncpu_ns == 111 && sums.buckets[3] == 2 && sums.slow_wakeups_us == 5);

    const struct blame *blame = (const struct blame *)pairs.blames.data;
    assert_int_equal(pairs.blames.len, sizeof(*blame));
    assert_true(blame->victim == 7 && blame->kind == CULPRIT_FAMILY && blame->key == FAMILY_KSOFTIRQD &&
                blame->ns == 900);
    buf_free(&pairs.blames);
    slot_rows_free(&rows);
}

RUN_TESTS(CASE(a_row_is_taken_back_only_after_a_switch_and_loses_nothing))
