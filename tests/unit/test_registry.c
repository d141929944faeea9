/* SPDX-License-Identifier: MIT */
#include <unistd.h>

#include "exporter/registry/registry.h"
#include "tests/unit/unit.h"

#define TURN_US 50000
#define TURNS 30 /* together they outlast a request's patience */

/* It has never ticked, so it is stale. */
static struct registry registry = {.lock = PTHREAD_MUTEX_INITIALIZER};

static void *request(void *unused)
{
    if (!registry_lock(&registry))
        return NULL;
    registry_unlock(&registry);
    return &registry;
}

TEST(a_request_gives_up_on_a_tick_that_keeps_the_lock)
{
    pthread_t thread;
    void *result;

    pthread_mutex_lock(&registry.lock);
    assert_int_equal(pthread_create(&thread, NULL, request, NULL), 0);
    pthread_join(thread, &result);
    pthread_mutex_unlock(&registry.lock);
    assert_null(result);
}

/* As after the process has been stopped, when all clients come at once. */
TEST(a_request_waits_its_turn_behind_other_requests)
{
    pthread_t thread;
    void *result;

    assert_true(registry_lock(&registry));
    assert_int_equal(pthread_create(&thread, NULL, request, NULL), 0);
    for (int turn = 0; turn < TURNS; turn++) {
        usleep(TURN_US);
        __atomic_fetch_add(&registry.n_turns, 1, __ATOMIC_RELAXED); /* really releasing the lock would let it in */
    }
    registry_unlock(&registry);
    pthread_join(thread, &result);
    assert_non_null(result);
}

RUN_TESTS(CASE(a_request_gives_up_on_a_tick_that_keeps_the_lock), CASE(a_request_waits_its_turn_behind_other_requests))
