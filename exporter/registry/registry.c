/* SPDX-License-Identifier: MIT */
/*
 * The main thread calls registry_beat twice a second. Every beat runs each collector's half tick, for work that should
 * not wait a whole second, such as finding new cgroups. Every second beat then also runs its tick, the once-a-second
 * update. The first beat comes right after the start and includes a tick, so the first scrape already has data.
 *
 * Collectors change their state only in those two calls. A scrape, which runs on an HTTP thread, only reads, so any
 * number of scrapers see the same counters. One lock is held for a whole beat, scrape, pause or collector's route, and
 * so collectors need no locking of their own. The exception is a route marked is_slow, which would hold up everything
 * else. A scrape copies its values into a snapshot, which is encoded and sent after the lock is released.
 */
#include "exporter/registry/registry.h"

#include <malloc.h>

#include "exporter/base/clock.h"
#include "exporter/base/log.h"
#include "exporter/base/util.h"
#include "exporter/loader/object_stats.h"
#include "exporter/registry/self_metrics.h"

static void collector_stop(struct collector *collector)
{
    if (collector->state && collector->type->stop)
        collector->type->stop(collector);
    object_close(&collector->object);
    free(collector->state);
}

static void collector_start(struct registry *registry, struct collector *collector, const struct kernel *kernel);

static int start_providers(struct registry *registry, struct collector *collector, const struct kernel *kernel)
{
    for (size_t i = 0; i < n_collector_types; i++) {
        struct collector *provider = &registry->collectors[i];

        if (!(provider->type->provides & (collector->type->needs | collector->type->uses)))
            continue;
        collector_start(registry, provider, kernel);
        if (!provider->running && provider->type->provides & collector->type->needs)
            return error_set(&collector->error, -ENOENT, "it needs collector %s, which is down", provider->type->name);
    }
    return 0;
}

/* Starts a selected collector, unless that has been tried before. */
static void collector_start(struct registry *registry, struct collector *collector, const struct kernel *kernel)
{
    if (!collector->selected || collector->state)
        return;
    collector->state = calloc(1, collector->type->state_size + 1);

    int r = collector->state ? start_providers(registry, collector, kernel) : error_no_memory(&collector->error);
    if (r >= 0)
        r = collector->type->start(collector, kernel);

    /* The state is kept after a failure, because --check prints the collector's health, which points into it. */
    collector->running = r >= 0;
    if (collector->running)
        object_set_measuring(&collector->object, true);
    else
        object_close(&collector->object);
}

static int start_selected(struct registry *registry, struct error *error)
{
    struct kernel kernel;
    int r = kernel_open(registry->options->sysfs, &kernel, error);

    if (r < 0)
        return r;
    r = filter_open(&registry->filter, registry->options, &kernel, error);
    if (r == 0 && registry->options->bpf_stats)
        r = registry->stats_fd = object_enable_stats(error);
    for (size_t i = 0; r >= 0 && i < n_collector_types; i++)
        collector_start(registry, &registry->collectors[i], &kernel);
    kernel_close(&kernel);
    malloc_trim(0); /* loading needs several times as much memory as serving, so give it back */
    return r < 0 ? r : 0;
}

int registry_new(const struct options *options, struct registry **ret, struct error *error)
{
    struct registry *registry = calloc(1, sizeof(*registry) + n_collector_types * sizeof(struct collector));

    if (!registry)
        return error_no_memory(error);
    registry->options = options;
    registry->stats_fd = -1;
    pthread_mutex_init(&registry->lock, NULL);
    scrapers_init(&registry->scrapers, clock_now_ns());
    for (size_t i = 0; i < n_collector_types; i++) {
        struct collector *collector = &registry->collectors[i];

        collector->type = collector_types[i];
        collector->options = options;
        collector->filter = &registry->filter;
        collector->resources = &registry->resources;
        collector->required = selection_is_required(options, i);
        collector->selected = selection_includes(options, i);
        if (collector->selected)
            registry->resources.wanted |= collector->type->needs;
    }

    int r = start_selected(registry, error);
    if (r < 0) {
        registry_free(registry);
        return r;
    }
    registry_beat(registry);
    *ret = registry;
    return 0;
}

void registry_free(struct registry *registry)
{
    if (!registry)
        return;
    for (size_t i = 0; i < n_collector_types; i++)
        collector_stop(&registry->collectors[i]);
    filter_close(&registry->filter);
    close_pointer(&registry->stats_fd);
    pthread_mutex_destroy(&registry->lock);
    free(registry);
}

int registry_verdict(const struct registry *registry, struct error *error)
{
    const struct collector *failed = NULL;
    bool any_running = false;

    for (size_t i = 0; i < n_collector_types; i++) {
        const struct collector *collector = &registry->collectors[i];

        any_running |= collector->running;
        if (collector->selected && !collector->running && (!failed || collector->required > failed->required))
            failed = collector;
    }
    if (failed && (failed->required || !any_running))
        return error_set(error, -EIO, "collector %s: %.700s", failed->type->name, failed->error.text);
    if (!any_running)
        return error_set(error, -EINVAL, "no collector is switched on; add one, such as --collector.sched");
    return 0;
}

void registry_beat(struct registry *registry)
{
    pthread_mutex_lock(&registry->lock);
    bool whole_second = registry->beats++ % 2 == 0;
    filter_tick(&registry->filter);
    for (size_t i = 0; i < n_collector_types; i++) {
        struct collector *collector = &registry->collectors[i];

        if (collector->running && collector->type->half_tick)
            collector->type->half_tick(collector, clock_now_ns());
        if (collector->running && collector->type->tick && whole_second)
            collector->type->tick(collector, clock_now_ns());
    }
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
        } else if (request_allow(request, response, METHODS_READ)) {
            if (!route->is_slow)
                pthread_mutex_lock(&registry->lock);
            route->handle(collector, request, response);
            if (!route->is_slow)
                pthread_mutex_unlock(&registry->lock);
        }
        return true;
    }
    return false;
}

void registry_pause(struct registry *registry, bool paused)
{
    pthread_mutex_lock(&registry->lock);
    if (registry->paused != paused) {
        for (size_t i = 0; i < n_collector_types; i++)
            object_set_measuring(&registry->collectors[i].object, !paused);
        registry->paused = paused;
        log_info(paused ? "paused" : "resumed");
    }
    pthread_mutex_unlock(&registry->lock);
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

void registry_collect(struct registry *registry, uint32_t wanted, struct snapshot *snapshot)
{
    struct outcome outcomes[COLLECTORS_MAX];
    size_t n = 0;

    pthread_mutex_lock(&registry->lock);
    for (size_t i = 0; i < n_collector_types; i++)
        if (registry->collectors[i].selected && wanted & 1u << i)
            outcomes[n++] = collector_collect(&registry->collectors[i], snapshot);
    for (size_t i = 0; i < n; i++)
        self_metrics_add_collector(snapshot, &outcomes[i]);
    self_metrics_add_exporter(snapshot, registry->paused, scrapers_count_forgotten(&registry->scrapers));
    pthread_mutex_unlock(&registry->lock);
}
