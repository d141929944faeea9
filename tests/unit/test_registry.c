/* SPDX-License-Identifier: MIT */
#include <unistd.h>

#include "exporter/registry/registry.h"
#include "tests/unit/unit.h"

#define SLOW_TURN_US 1400000
#define TURNS 4 /* together they outlast a request's patience */

/* Returns the registry if it got the lock. */
static void *request(void *registry)
{
    if (!registry_lock(registry))
        return NULL;
    registry_unlock(registry);
    return registry;
}

/*
 * Neither registry has ever ticked, so both are stale. The busy one is like a process that has been stopped on an
 * overloaded host: all its clients come at once, and each is slow. One test has both, as each takes over 5 s.
 */
TEST(a_request_gives_up_on_a_tick_that_keeps_the_lock_but_waits_behind_slow_requests)
{
    static struct registry stuck = {.lock = PTHREAD_MUTEX_INITIALIZER}, busy = {.lock = PTHREAD_MUTEX_INITIALIZER};
    pthread_t behind_tick, behind_requests;
    void *result;

    pthread_mutex_lock(&stuck.lock);
    assert_true(registry_lock(&busy));
    assert_int_equal(pthread_create(&behind_tick, NULL, request, &stuck), 0);
    assert_int_equal(pthread_create(&behind_requests, NULL, request, &busy), 0);
    for (int turn = 0; turn < TURNS; turn++) {
        usleep(SLOW_TURN_US);
        __atomic_fetch_add(&busy.n_turns, 1, __ATOMIC_RELAXED); /* really releasing the lock would let it in */
    }
    registry_unlock(&busy);
    pthread_join(behind_requests, &result);
    assert_non_null(result);

    pthread_join(behind_tick, &result);
    assert_null(result);
    assert_true(stuck.is_stuck);
    pthread_mutex_unlock(&stuck.lock);
    assert_non_null(request(&stuck));
    assert_false(stuck.is_stuck);
}

RUN_TESTS(CASE(a_request_gives_up_on_a_tick_that_keeps_the_lock_but_waits_behind_slow_requests))
