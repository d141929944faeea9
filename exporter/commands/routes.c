/* SPDX-License-Identifier: MIT */
#include "exporter/commands/routes.h"

#include "exporter/base/log.h"
#include "exporter/base/util.h"
#include "exporter/commands/exposition.h"
#include "exporter/commands/page.h"
#include "exporter/commands/summary_routes.h"

/* Applies collect[] and exclude[] as node_exporter does. Returns false after filling in an error response. */
static bool choose_collectors(const struct registry *registry, const struct request *request, struct response *response,
                              uint32_t *ret)
{
    uint32_t collect = 0, exclude = 0;

    if (request_param(request, "collect[]") && request_param(request, "exclude[]")) {
        response_fail(response, 400, "collect[] and exclude[] do not go together; keep one of them");
        return false;
    }
    for (const struct param *param = request->params; param < request->params + request->n_params; param++) {
        int index = collector_type_index(param->value);

        if (streq(param->key, "exclude[]") && index >= 0)
            exclude |= 1u << index;
        if (!streq(param->key, "collect[]"))
            continue;
        if (index < 0 || !registry->collectors[index].selected) {
            response_fail(response, 400, "collector '%s' is %s; see --help", param->value,
                          index < 0 ? "unknown" : "switched off");
            return false;
        }
        collect |= 1u << index;
    }
    *ret = collect ? collect : ALL_COLLECTORS & ~exclude;
    return true;
}

static void get_metrics(struct routes *routes, const struct request *request, struct response *response)
{
    struct registry *registry = routes->registry;
    AUTO_SNAPSHOT snapshot = {0};
    uint32_t wanted;

    if (!choose_collectors(registry, request, response, &wanted))
        return;
    registry_collect(registry, wanted, request, &snapshot);
    findings_gauge_collect(&routes->findings, &snapshot);
    if (snapshot.error) {
        log_error("scrape failed", "err", strerror(-snapshot.error));
        response_fail(response, 500, "the scrape failed: %s", strerror(-snapshot.error));
        return;
    }

    exposition_respond(&snapshot, request, !registry->options->no_native_histograms, response);
}

static void get_index(struct routes *routes, const struct request *request, struct response *response)
{
    response->content_type = "text/html; charset=utf-8";
    page_render(&response->body, routes->registry->options->telemetry_path);
}

static void get_healthy(struct routes *routes, const struct request *request, struct response *response)
{
    const char *fault = registry_find_fault(routes->registry);

    if (fault)
        response_fail(response, 503, "%s", fault);
    else
        buf_puts(&response->body, "healthy\n");
}

/* Serving starts only once the probes are attached. */
static void get_ready(struct routes *routes, const struct request *request, struct response *response)
{
    const struct collector *down = registry_find_essential_down(routes->registry);
    const char *fault = registry_find_fault(routes->registry);

    if (down)
        response_fail(response, 503, "collector %s is down: %s", down->type->name, down->error.text);
    else if (fault)
        response_fail(response, 503, "%s", fault);
    else
        buf_puts(&response->body, "ready\n");
}

static void post_lifecycle(struct routes *routes, const struct request *request, struct response *response)
{
    bool pause = streq(request->path, "/-/pause");

    if (!routes->registry->options->lifecycle) {
        response_fail(response, 403, "start the exporter with --web.enable-lifecycle to use this");
        return;
    }
    if (registry_pause(routes->registry, pause))
        buf_puts(&response->body, pause ? "paused\n" : "measuring\n");
    else
        response_fail(response, 503, "the tick is stuck; try again");
}

bool routes_is_scrape(void *context, const char *path)
{
    return streq(path, ((struct routes *)context)->registry->options->telemetry_path);
}

struct route {
    const char *path, *methods;
    void (*handle)(struct routes *routes, const struct request *request, struct response *response);
    /* For the routes that have no `handle`. */
    void (*diagnose)(struct diagnoser *diagnoser, const struct request *request, struct response *response);
};

void routes_handle(void *context, const struct request *request, struct response *response)
{
    struct routes *routes = context;
    struct registry *registry = routes->registry;
    const struct route table[] = {
        {registry->options->telemetry_path, METHODS_READ, get_metrics},
        {"/", METHODS_READ, get_index},
        {"/summary", METHODS_READ, .diagnose = summary_routes_get_summary},
        {"/history", METHODS_READ, .diagnose = summary_routes_get_history},
        {"/-/healthy", METHODS_READ, get_healthy},
        {"/-/ready", METHODS_READ, get_ready},
        {"/-/pause", "POST, PUT", post_lifecycle},
        {"/-/resume", "POST, PUT", post_lifecycle},
    };

    for (const struct route *route = table; route < table + ARRAY_SIZE(table); route++) {
        if (!streq(route->path, request->path))
            continue;
        if (!request_allow(request, response, route->methods))
            return;
        if (route->handle)
            route->handle(routes, request, response);
        else
            route->diagnose(&routes->diagnoser, request, response);
        return;
    }
    if (!registry_route(registry, request, response))
        response_fail(response, 404, "no such page; the metrics are at %s", registry->options->telemetry_path);
}
