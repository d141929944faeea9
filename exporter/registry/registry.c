/* SPDX-License-Identifier: MIT */
#include "exporter/registry/registry.h"

#include <bpf/bpf.h>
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
    probes_close(&collector->probes);
    free(collector->state);
}

static void collector_start(struct collector *collector, const struct kernel *kernel)
{
    collector->state = calloc(1, collector->type->state_size + 1);
    int r = collector->state ? collector->type->start(collector, kernel) : error_no_memory(&collector->error);

    /* The state stays after a failure, since --check reads the health that points into it. */
    collector->running = r >= 0;
    if (collector->running)
        probes_switch(&collector->probes, true);
    else
        probes_close(&collector->probes);
}

static void collector_select(struct collector *collector, enum wish wish)
{
    const struct collector_type *type = collector->type;
    bool by_default = type->on_by_default && !collector->options->disable_default_collectors &&
                      (!type->is_available || type->is_available(collector->options));

    collector->required = wish == WISH_ON || (type->is_asked_for && type->is_asked_for(collector->options));
    collector->selected = collector->required || (wish == WISH_NONE && by_default);
}

static int enable_stats(struct registry *registry, struct error *error)
{
    registry->stats_fd = bpf_enable_stats(BPF_STATS_RUN_TIME);
    if (registry->stats_fd >= 0)
        return 0;
    return error_set(error, registry->stats_fd, "cannot switch on BPF statistics: %s; --bpf.stats needs CAP_SYS_ADMIN",
                     strerror(-registry->stats_fd));
}

static int start_selected(struct registry *registry, struct error *error)
{
    struct kernel kernel;
    int r = kernel_open(registry->options->sysfs, &kernel, error);

    if (r < 0)
        return r;
    r = filter_open(&registry->filter, registry->options, &kernel, error);
    if (r == 0 && registry->options->bpf_stats)
        r = enable_stats(registry, error);
    for (size_t i = 0; r == 0 && i < n_collector_types; i++)
        if (registry->collectors[i].selected)
            collector_start(&registry->collectors[i], &kernel);
    kernel_close(&kernel);
    malloc_trim(0); /* loading took several times the memory that serving does */
    return r;
}

int registry_new(const struct options *options, struct registry **ret, struct error *error)
{
    struct registry *registry = calloc(1, sizeof(*registry) + n_collector_types * sizeof(struct collector));

    if (!registry)
        return error_no_memory(error);
    registry->options = options;
    registry->stats_fd = -1;
    pthread_mutex_init(&registry->lock, NULL);
    for (size_t i = 0; i < n_collector_types; i++) {
        registry->collectors[i].type = collector_types[i];
        registry->collectors[i].options = options;
        registry->collectors[i].filter = &registry->filter;
        registry->collectors[i].siblings = registry->collectors;
        collector_select(&registry->collectors[i], options->collectors[i]);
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
            if (!route->waits)
                pthread_mutex_lock(&registry->lock);
            route->handle(collector, request, response);
            if (!route->waits)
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
            probes_switch(&registry->collectors[i].probes, !paused);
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
    probes_count_losses(&collector->probes, &collector->health);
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
    self_metrics_add_exporter(snapshot, registry->paused);
    pthread_mutex_unlock(&registry->lock);
}
