/* SPDX-License-Identifier: MIT */
/* Makes and frees the registry, and so starts and stops its collectors. One that provides for another starts first. */
#include <sys/param.h>

#include "exporter/base/memory.h"
#include "exporter/base/offload.h"
#include "exporter/base/util.h"
#include "exporter/loader/linger.h"
#include "exporter/loader/object_stats.h"
#include "exporter/registry/registry.h"

/* With what else the history needs, such as the previous tick's figures, this makes less than 2 MiB. */
#define HISTORY_BYTES_PER_NAME 2560
#define HISTORY_NAMES_MIN 512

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

struct start {
    struct registry *registry;
    struct error *error;
};

static int start_selected(void *context)
{
    struct registry *registry = ((struct start *)context)->registry;
    struct error *error = ((struct start *)context)->error;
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
    memory_trim();
    return r < 0 ? r : 0;
}

static int stop_all(void *context)
{
    struct registry *registry = context;

    for (size_t i = 0; i < n_collector_types; i++)
        collector_stop(&registry->collectors[i]);
    return 0;
}

/* A report needs all of its time, however long, but no more than that. */
static void start_history(struct registry *registry)
{
    const struct options *options = registry->options;
    size_t bytes = HISTORY_BYTES_PER_NAME * MAX(options->cgroup_max, HISTORY_NAMES_MIN);

    if (options->report_ns > 0)
        history_init(&registry->history, UINT64_MAX, 8 * bytes, clock_now_ns());
    else
        history_init(&registry->history, HISTORY_SECONDS * NS_PER_SECOND, bytes, clock_now_ns());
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
    start_history(registry);
    for (size_t i = 0; i < n_collector_types; i++) {
        struct collector *collector = &registry->collectors[i];

        collector->type = collector_types[i];
        collector->options = options;
        collector->filter = &registry->filter;
        collector->resources = &registry->resources;
        collector->history = &registry->history;
        collector->required = selection_is_required(options, i);
        collector->selected = selection_includes(options, i);
        if (collector->selected)
            registry->resources.wanted |= collector->type->needs;
    }

    int r = offload_run(start_selected, &(struct start){registry, error});
    if (r < 0) {
        registry_free(registry);
        return r;
    }
    registry->history.open_from_ns = clock_now_ns();
    registry_beat(registry);
    *ret = registry;
    return 0;
}

void registry_free(struct registry *registry)
{
    if (!registry)
        return;
    linger_with_probes();
    offload_run(stop_all, registry); /* closing a file can wait for its server too */
    snapshot_free(&registry->recorded);
    history_free(&registry->history);
    filter_close(&registry->filter);
    close_pointer(&registry->stats_fd);
    pthread_mutex_destroy(&registry->lock);
    free(registry);
}

int registry_check_started(const struct registry *registry, struct error *error)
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
