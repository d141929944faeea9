/* SPDX-License-Identifier: MIT */
/*
 * The main thread calls registry_beat twice a second. Every beat runs each collector's half tick, for work that should
 * not wait a whole second, such as finding new cgroups. Every second beat then also runs its tick, the once-a-second
 * update. The first beat comes right after the start and includes a tick, so the first scrape already has data.
 *
 * Collectors change their state only in those two calls. A scrape, which runs on an HTTP thread, only moves growth into
 * the totals, so any number of scrapers see the same counters. One lock is held for a whole beat, scrape, pause or
 * collector's route, and so collectors need no locking of their own. The exception is a route marked is_slow, which
 * would hold up everything else. A scrape copies its values into a snapshot, which is encoded and sent after the lock
 * is released.
 *
 * Nothing that can block runs under the lock. Files are read on the threads of base/source.h, and a beat releases the
 * lock while it waits for one. The main thread can still be kept off its CPU. Its figures are then stale, and if it
 * holds the lock, a request gives up on it.
 */
#include "exporter/registry/registry.h"

#include "exporter/base/clock.h"
#include "exporter/base/log.h"
#include "exporter/base/source.h"
#include "exporter/base/util.h"
#include "exporter/loader/object_stats.h"
#include "exporter/loader/rows.h"
#include "exporter/registry/process_metrics.h"
#include "exporter/registry/recorder.h"
#include "exporter/registry/self_metrics.h"

#define STALE_NS (5 * NS_PER_SECOND)
#define LOCK_STEP_NS NS_PER_SECOND

static void record(struct registry *registry, uint64_t now_ns)
{
    struct history *history = &registry->history;
    struct snapshot snapshot = {.is_brief = true};

    for (struct collector *one = registry->collectors; one < registry->collectors + n_collector_types; one++) {
        if (!one->running || !one->type->is_in_history)
            continue;
        one->type->collect(one, &snapshot);
        object_count_losses(&one->object, &one->health);
        self_metrics_add_losses(&snapshot, one);
    }
    /* After a failure, the next record gets this one's growth too. */
    if (snapshot.error == 0) {
        recorder_put(history, &snapshot, &registry->recorded, now_ns);
        snapshot_free(&registry->recorded);
        registry->recorded = snapshot;
    } else {
        snapshot_free(&snapshot);
    }
    if (registry->paused || registry->was_paused)
        history_put(history, &(struct activity){SUBJECT_NODE, history_word(history, NODE_NAME),
                                                .figures.total_us = (now_ns - history->open_from_ns) / NS_PER_US});
    registry->was_paused = false;
    history_close_record(history, now_ns);
}

static void tick(struct registry *registry)
{
    uint64_t now_ns = clock_now_ns();

    for (struct collector *one = registry->collectors; one < registry->collectors + n_collector_types; one++) {
        if (one->running && one->type->tick)
            one->type->tick(one, clock_now_ns());
        rows_follow_sums(&one->object);
    }
    record(registry, now_ns);
}

void registry_beat(struct registry *registry)
{
    pthread_mutex_lock(&registry->lock);
    sources_yield_lock(&registry->lock);
    uint64_t began_ns = clock_now_ns();
    filter_tick(&registry->filter);
    for (struct collector *one = registry->collectors; one < registry->collectors + n_collector_types; one++)
        if (one->running && one->type->half_tick)
            one->type->half_tick(one, clock_now_ns());
    if (registry->beats++ % 2 == 0) {
        tick(registry);
        registry->tick_began_ns = began_ns;
        __atomic_store_n(&registry->ticked_ns, clock_now_ns(), __ATOMIC_RELAXED);
    }
    sources_yield_lock(NULL);
    pthread_mutex_unlock(&registry->lock);
    sources_watch();
}

void registry_tick_now(struct registry *registry)
{
    registry->beats = 0;
    registry_beat(registry);
}

void registry_reload(struct registry *registry)
{
    pthread_mutex_lock(&registry->lock);
    for (struct collector *one = registry->collectors; one < registry->collectors + n_collector_types; one++)
        if (one->running && one->type->reload)
            one->type->reload(one);
    pthread_mutex_unlock(&registry->lock);
}

static uint64_t tick_age_ns(const struct registry *registry)
{
    uint64_t ticked_ns = __atomic_load_n(&registry->ticked_ns, __ATOMIC_RELAXED);

    return clock_now_ns() - ticked_ns;
}

bool registry_is_stale(const struct registry *registry)
{
    return tick_age_ns(registry) > STALE_NS;
}

const char *registry_find_fault(const struct registry *registry)
{
    if (registry_is_stale(registry))
        return "the last tick was more than 5 s ago; the exporter may be getting no CPU time";
    for (size_t i = 0; i < n_collector_types; i++)
        if (object_count_rowless(&registry->collectors[i].object) > 0)
            return "more CPUs have come online than there are counters for; restart the exporter";
    return NULL;
}

const struct collector *registry_find_essential_down(const struct registry *registry)
{
    for (const struct collector *one = registry->collectors; one < registry->collectors + n_collector_types; one++)
        if (one->type->is_essential && one->selected && !one->running)
            return one;
    return NULL;
}

/*
 * An old tick does not show that it is stuck, since the whole process may have been stopped. So a request itself waits
 * for STALE_NS with no other request getting the lock. It waits in steps, so that a stop uses up only one of them. Once
 * a request has given up, the next ones do so after one step.
 */
bool registry_lock(struct registry *registry)
{
    for (uint64_t waited_ns = 0;;) {
        uint64_t n_turns = __atomic_load_n(&registry->n_turns, __ATOMIC_RELAXED);
        struct timespec deadline = clock_deadline(clock_now_ns() + LOCK_STEP_NS);

        if (pthread_mutex_clocklock(&registry->lock, CLOCK_MONOTONIC, &deadline) == 0) {
            __atomic_fetch_add(&registry->n_turns, 1, __ATOMIC_RELAXED);
            __atomic_store_n(&registry->is_stuck, false, __ATOMIC_RELAXED);
            return true;
        }
        waited_ns = __atomic_load_n(&registry->n_turns, __ATOMIC_RELAXED) == n_turns ? waited_ns + LOCK_STEP_NS : 0;
        if (registry_is_stale(registry) &&
            (waited_ns >= STALE_NS || __atomic_load_n(&registry->is_stuck, __ATOMIC_RELAXED))) {
            __atomic_store_n(&registry->is_stuck, true, __ATOMIC_RELAXED);
            return false;
        }
    }
}

void registry_unlock(struct registry *registry)
{
    pthread_mutex_unlock(&registry->lock);
}

bool registry_route(struct registry *registry, const struct request *request, struct response *response)
{
    for (struct collector *collector = registry->collectors; collector < registry->collectors + n_collector_types;
         collector++) {
        const struct collector_route *route = collector->type->routes;

        while (route && route->path && !streq(route->path, request->path))
            route++;
        if (!route || !route->path)
            continue;
        if (!collector->running) {
            response_fail(response, 404, "this page needs --collector.%s", collector->type->name);
        } else if (!request_allow(request, response, METHODS_READ)) {
            return true;
        } else if (route->is_slow) {
            route->handle(collector, request, response);
        } else if (registry_lock(registry)) {
            route->handle(collector, request, response);
            pthread_mutex_unlock(&registry->lock);
        } else {
            response_fail(response, 503, "the tick is stuck; try again");
        }
        return true;
    }
    return false;
}

bool registry_pause(struct registry *registry, bool paused)
{
    if (!registry_lock(registry))
        return false;
    if (registry->paused != paused) {
        for (size_t i = 0; i < n_collector_types; i++)
            object_set_measuring(&registry->collectors[i].object, !paused);
        __atomic_store_n(&registry->paused, paused, __ATOMIC_RELAXED);
        registry->was_paused = true;
        log_info(paused ? "paused" : "resumed");
    }
    pthread_mutex_unlock(&registry->lock);
    return true;
}

static struct outcome collector_collect(struct collector *collector, struct snapshot *snapshot)
{
    struct family *before = snapshot->last;
    uint64_t start_ns = clock_now_ns();
    bool success = collector->running;

    if (success && collector->type->collect(collector, snapshot) < 0) {
        log_warn("collector failed", "collector", collector->type->name, "err", collector->error.text);
        snapshot_truncate(snapshot, before);
        success = false;
    }
    object_count_losses(&collector->object, &collector->health);
    return (struct outcome){collector, success, clock_now_ns() - start_ns};
}

void registry_collect(struct registry *registry, uint32_t wanted, const struct request *request,
                      struct snapshot *snapshot)
{
    struct outcome outcomes[COLLECTORS_MAX];
    bool has_lock = registry_lock(registry);
    struct exporter_status status = {tick_age_ns(registry), scrapers_count_forgotten(&registry->scrapers),
                                     __atomic_load_n(&registry->paused, __ATOMIC_RELAXED)};
    size_t n = 0;

    /* A tick that was held up halfway ends with figures that are already old. */
    snapshot->is_stale = !has_lock || clock_now_ns() - registry->tick_began_ns > STALE_NS;
    if (request && has_lock)
        snapshot->viewer = scrapers_visit(&registry->scrapers, request, wanted, clock_now_ns());
    for (size_t i = 0; i < n_collector_types; i++) {
        struct collector *collector = &registry->collectors[i];

        if (collector->selected && wanted & 1u << i)
            outcomes[n++] = has_lock ? collector_collect(collector, snapshot) : (struct outcome){collector};
    }
    for (size_t i = 0; i < n; i++) {
        self_metrics_add_outcome(snapshot, &outcomes[i]);
        if (has_lock)
            self_metrics_add_health(snapshot, outcomes[i].collector);
    }
    if (has_lock)
        pthread_mutex_unlock(&registry->lock);
    self_metrics_add_exporter(snapshot, &status);
    if (!registry->options->no_process_metrics)
        process_metrics_add(snapshot);
}
