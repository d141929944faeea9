/* SPDX-License-Identifier: MIT */
#include <errno.h>
#include <malloc.h>

#include "exporter/base/clock.h"
#include "exporter/history/history.h"
#include "exporter/history/packing.h"
#include "tests/unit/unit.h"

#define BYTES_MAX (1280 << 10)

static struct history history;

static int open_history(void **state)
{
    history_init(&history, HISTORY_SECONDS * NS_PER_SECOND, BYTES_MAX, 0);
    return 0;
}

static int close_history(void **state)
{
    history_free(&history);
    return 0;
}

static const char *numbered(const char *prefix, uint64_t number)
{
    char text[160];

    snprintf(text, sizeof(text), "%s%lu", prefix, (unsigned long)number);
    return history_word(&history, text);
}

/* A pod that runs for 5 ms, and waits a little for two others. */
static void put_pod(uint64_t number)
{
    struct activity pod = {
        SUBJECT_CGROUP,
        numbered("k8s/some-namespace/some-deployment-7c9d8b6f5-abcde/container-", number),
        numbered("/kubepods/burstable/pod11111111-2222-3333-4444-555555555555/3f4e8a9c1b2d3f4e8a9c1b2d3f4e8a9c1b",
                 number),
        .figures = {5000, .idle_us = 300, .neighbor_us = 200},
        .buckets = {[4] = 5, [5] = 9, [7] = 2},
    };

    tally_add(TALLIES(pod.culprits), numbered("/neighbor-", number % 7), 150);
    tally_add(TALLIES(pod.culprits), numbered("/neighbor-", 7 + number % 5), 50);
    tally_add(TALLIES(pod.threads), numbered("worker-", number % 50), 1000);
    history_put(&history, &pod);
}

static struct window read_seconds(uint64_t from, uint64_t to)
{
    struct window window;

    assert_int_equal(history_read(&history, from * NS_PER_SECOND, to * NS_PER_SECOND, &window), 0);
    return window;
}

TEST(every_field_survives_packing)
{
    struct activity full, unpacked;
    AUTO_BUF packed = {0};

    for (size_t i = 0; i < sizeof(full) / sizeof(uint64_t); i++)
        memcpy((char *)&full + i * sizeof(uint64_t), &(uint64_t){UINT64_MAX >> i % 64}, sizeof(uint64_t));
    memset(&full, 0, offsetof(struct activity, flags));
    full.subject = SUBJECT_CGROUP;
    full.name = numbered("name", 0);
    full.path = numbered("path", 0);
    full.command = numbered("command", 0);
    full.alias = numbered("alias", 0);
    for (char *at = (char *)full.culprits; at < (char *)full.examples; at += sizeof(struct tally))
        ((struct tally *)at)->name = numbered("tally", (uint64_t)(at - (char *)&full));
    for (size_t i = 0; i < N_EXAMPLES; i++) {
        full.examples[i].task.comm = numbered("task", i);
        full.examples[i].task.cgroup = numbered("/task", i);
        full.examples[i].holder.comm = numbered("holder", i);
        full.examples[i].holder.cgroup = numbered("/holder", i);
    }
    packing_put(&packed, &full);

    struct packed found = packing_peek(packed.data, packed.data + packed.len);
    assert_ptr_equal(found.end, packed.data + packed.len);
    packing_get(&found, &history.words, &unpacked);
    assert_int_equal(unpacked.subject, SUBJECT_CGROUP);
    assert_memory_equal(&full.name, &unpacked.name, sizeof(full) - offsetof(struct activity, name));
}

TEST(a_full_tally_keeps_the_largest)
{
    static const char a[] = "a", b[] = "b", c[] = "c";
    struct tally list[2] = {0};

    tally_add(TALLIES(list), a, 5);
    tally_add(TALLIES(list), b, 3);
    tally_add(TALLIES(list), c, 2);
    tally_add(TALLIES(list), b, 4);
    assert_true(list[0].name == b && list[0].us == 7 && list[1].name == a && list[1].us == 5);
    tally_add(TALLIES(list), c, 6);
    assert_true(list[1].name == c && list[1].us == 6);
}

TEST(a_small_node_keeps_every_second_and_a_wait_is_ongoing_only_at_its_tick)
{
    for (uint64_t second = 1; second <= 1000; second++) {
        struct activity api = {SUBJECT_CGROUP, history_word(&history, "/api"), .figures.oncpu_us = second};

        if (second == 500)
            api.oldest_us = api.oldest_at_ns = second * NS_PER_SECOND;
        history_put(&history, &api);
        history_put(&history, &api);
        history_close_record(&history, second * NS_PER_SECOND);
    }
    assert_int_equal(history.n_records, HISTORY_SECONDS);
    for (uint64_t to = 500; to <= 501; to++) {
        struct window window = read_seconds(to - 2, to);

        assert_int_equal(window.from_ns, (to - 2) * NS_PER_SECOND);
        assert_int_equal(window.n, 1);
        assert_int_equal(window.activities->figures.oncpu_us, 2 * (to + to - 1));
        assert_int_equal(window.activities->oldest_us > 0, to == 500);
        history_release(&history, &window);
    }
    assert_int_equal(history_read(&history, 0, 50 * NS_PER_SECOND, &(struct window){0}), -ENOENT);
}

TEST(five_hundred_busy_cgroups_fit_for_15_minutes_and_lose_no_time)
{
    size_t before = mallinfo2().uordblks;

    for (uint64_t second = 1; second <= 1000; second++) {
        for (uint64_t pod = 0; pod < 500; pod++)
            put_pod(pod);
        put_pod(1000 + second); /* a job of one second */
        history_close_record(&history, second * NS_PER_SECOND);
        assert_in_range(history_bytes(&history), 0, BYTES_MAX);
    }
    /* The allocator agrees, but for the free chunks that it caches. Under ASan it reports nothing. */
    assert_in_range(mallinfo2().uordblks - before, 0, BYTES_MAX + BYTES_MAX / 16);
    assert_int_equal(history.words.n_refused + history.n_lost, 0);

    struct window window = read_seconds(0, 1000);
    uint64_t seconds = (window.to_ns - window.from_ns) / NS_PER_SECOND, oncpu_us = 0;
    assert_in_range(seconds, HISTORY_SECONDS, 1000);
    FOR_EACH_ACTIVITY (one, &window, SUBJECT_CGROUP)
        oncpu_us += one->figures.oncpu_us;
    assert_int_equal(oncpu_us, seconds * 501 * 5000);
    history_release(&history, &window);

    window = read_seconds(990, 1000);
    assert_in_range(window.to_ns - window.from_ns, 8 * NS_PER_SECOND, 12 * NS_PER_SECOND);
    history_release(&history, &window);
    window = read_seconds(939, 940);
    assert_in_range(window.to_ns - window.from_ns, NS_PER_SECOND, 20 * NS_PER_SECOND);
    history_release(&history, &window);
}

TEST(a_flood_of_names_shortens_the_history_and_an_open_window_keeps_its_own)
{
    put_pod(0);
    history_close_record(&history, NS_PER_SECOND);

    struct window first = read_seconds(0, 1);
    for (uint64_t second = 2; second <= 300; second++) {
        for (uint64_t job = 0; job < 50; job++)
            put_pod(50 * second + job);
        history_close_record(&history, second * NS_PER_SECOND);
        assert_in_range(history_bytes(&history), 0, BYTES_MAX);
        if (second != 40)
            continue;
        assert_contains(first.activities->name, "container-0");
        history_release(&history, &first);
    }
    assert_int_equal(history.words.n_refused, 0);
    assert_in_range(history.records[0].from_ns / NS_PER_SECOND, 200, 290);
}

TEST(a_hog_that_comes_late_displaces_small_steady_culprits)
{
    for (uint64_t second = 1; second <= 300; second++) {
        struct activity api = {SUBJECT_CGROUP, history_word(&history, "/api")};

        for (uint64_t daemon = 0; daemon < ARRAY_SIZE(api.culprits); daemon++)
            tally_add(TALLIES(api.culprits), numbered("/daemon", daemon), 2000);
        tally_add(TALLIES(api.culprits), numbered("/hog", 0), second > 200 ? 300000 : 0);
        history_put(&history, &api);
        history_close_record(&history, second * NS_PER_SECOND);
    }

    struct window window = read_seconds(0, 300);
    assert_string_equal(window.activities->culprits[0].name, "/hog0");
    assert_int_equal(window.activities->culprits[0].us, 100 * 300000);
    history_release(&history, &window);
}

TEST(a_hint_keeps_its_word_in_use_and_never_gives_another)
{
    struct words *words = &history.words;
    uint32_t hint = 0;
    const char *first = words_get_again(words, "/api", &hint);

    words->record = 5;
    assert_ptr_equal(words_get_again(words, "/api", &hint), first);
    words_forget_before(words, 5);
    assert_ptr_equal(words_at(words, hint), first);

    words_forget_before(words, 6);
    assert_int_equal(words_number(words_get(words, "/db")), hint);
    assert_string_equal(words_get_again(words, "/api", &hint), "/api");
    assert_null(words_get_again(words, "", &hint));
}

#define WITH_HISTORY(test) cmocka_unit_test_setup_teardown(test, open_history, close_history)

RUN_TESTS(WITH_HISTORY(a_hint_keeps_its_word_in_use_and_never_gives_another),
          WITH_HISTORY(a_hog_that_comes_late_displaces_small_steady_culprits),
          WITH_HISTORY(every_field_survives_packing), CASE(a_full_tally_keeps_the_largest),
          WITH_HISTORY(a_small_node_keeps_every_second_and_a_wait_is_ongoing_only_at_its_tick),
          WITH_HISTORY(five_hundred_busy_cgroups_fit_for_15_minutes_and_lose_no_time),
          WITH_HISTORY(a_flood_of_names_shortens_the_history_and_an_open_window_keeps_its_own))
