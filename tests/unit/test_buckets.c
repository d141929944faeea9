/* SPDX-License-Identifier: MIT */
#include "bpf/abi/sched.h"
#include "exporter/base/clock.h"
#include "tests/unit/unit.h"

/* Wide enough for (2^64)^4 * 2^120. */
#define LIMBS 8

struct big {
    uint64_t limbs[LIMBS];
};

static void multiply(struct big *big, uint64_t factor)
{
    unsigned __int128 carry = 0;

    for (int i = 0; i < LIMBS; i++) {
        carry += (unsigned __int128)big->limbs[i] * factor;
        big->limbs[i] = (uint64_t)carry;
        carry >>= 64;
    }
    assert_true(carry == 0);
}

/* ns <= 1e9 * 2^(index/4), with both sides raised to the fourth power. */
static bool is_within(uint64_t ns, int index)
{
    struct big left = {{1}}, right = {{1}};

    for (int i = 0; i < 4; i++) {
        multiply(&left, ns);
        multiply(&right, NS_PER_SECOND);
    }
    for (int i = 0; i < abs(index); i++)
        multiply(index < 0 ? &left : &right, 2);
    for (int i = LIMBS - 1; i >= 0; i--)
        if (left.limbs[i] != right.limbs[i])
            return left.limbs[i] < right.limbs[i];
    return true;
}

static uint64_t last_within(int index)
{
    uint64_t ns = 0;

    for (int bit = 63; bit >= 0; bit--)
        if (is_within(ns | 1ULL << bit, index))
            ns |= 1ULL << bit;
    return ns;
}

static void check(uint64_t ns)
{
    int bucket = (int)hist_bucket(ns), index = bucket + HIST_FLOOR_LOG2 * 4;

    assert_in_range(bucket, 0, HIST_BUCKETS - 1);
    if ((bucket < HIST_BUCKETS - 1 && !is_within(ns, index)) || (bucket > 0 && is_within(ns, index - 1)))
        fail_msg("%llu ns went to index %d", (unsigned long long)ns, index);
}

TEST(every_edge_agrees_with_big_integers)
{
    for (int index = -120; index <= 137; index++) {
        uint64_t edge = last_within(index);

        for (uint64_t ns = edge - 2; ns != edge + 3; ns++)
            check(ns);
    }
}

TEST(so_do_small_values_and_powers_of_two)
{
    for (uint64_t ns = 0; ns < 20000; ns++)
        check(ns);
    for (int bit = 1; bit < 64; bit++)
        for (uint64_t top = 16; top < 32; top++)
            for (int offset = -1; offset <= 1; offset++)
                check((uint64_t)(((unsigned __int128)top << bit) / 16) + (uint64_t)offset);
}

TEST(known_values)
{
    static const struct {
        uint64_t ns;
        int index;
    } cases[] = {{0, -92},       {953, -80},     {954, -79},      {976562, -40},   {976563, -39},
                 {1953125, -36}, {1953126, -35}, {1000000000, 0}, {1000000001, 1}, {UINT64_MAX, 66}};

    for (size_t i = 0; i < ARRAY_SIZE(cases); i++)
        assert_int_equal((int)hist_bucket(cases[i].ns) + HIST_FLOOR_LOG2 * 4, cases[i].index);
}

TEST(the_longest_wait_lasts_one_to_two_minutes)
{
    struct longest longest[2] = {0};

    longest_record(longest, 601 * NS_PER_SECOND, 90);
    longest_record(longest, 659 * NS_PER_SECOND, 50);
    assert_int_equal(longest_read(longest, 719 * NS_PER_SECOND), 90);
    assert_int_equal(longest_read(longest, 720 * NS_PER_SECOND), 0);

    longest_record(longest, 661 * NS_PER_SECOND, 10);
    longest_record(longest, 662 * NS_PER_SECOND, 20);
    assert_int_equal(longest_read(longest, 719 * NS_PER_SECOND), 90);
    assert_int_equal(longest_read(longest, 720 * NS_PER_SECOND), 20);
    assert_int_equal(longest_read(longest, 780 * NS_PER_SECOND), 0);
}

RUN_TESTS(CASE(every_edge_agrees_with_big_integers), CASE(so_do_small_values_and_powers_of_two), CASE(known_values),
          CASE(the_longest_wait_lasts_one_to_two_minutes))
