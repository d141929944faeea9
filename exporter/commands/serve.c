/* SPDX-License-Identifier: MIT */
#include "exporter/commands/serve.h"

#include <signal.h>

#include "config.h"
#include "exporter/base/log.h"
#include "exporter/base/util.h"
#include "exporter/commands/routes.h"
#include "exporter/commands/startup.h"
#include "exporter/commands/systemd.h"
#include "exporter/commands/ticker.h"
#include "exporter/http/server.h"
#include "exporter/loader/linger.h"
#include "exporter/registry/registry.h"

static void log_collectors(const struct registry *registry)
{
    AUTO_BUF running = {0};

    for (size_t i = 0; i < n_collector_types; i++) {
        const struct collector *collector = &registry->collectors[i];

        if (collector->running)
            buf_printf(&running, "%s%s", running.len ? "," : "", collector->type->name);
        else if (collector->selected)
            log_warn("collector is down", "collector", collector->type->name, "err", collector->error.text);
    }
    log_info("started", "version", VERSION, "collectors", buf_string(&running));
}

static int serve(struct routes *routes, struct listeners *listeners, struct web *web, struct error *error)
{
    struct registry *registry = routes->registry;
    struct server *server;
    struct ticker ticker;
    int r = registry_check_started(registry, error);

    if (r < 0)
        return r;
    log_collectors(registry);

    AUTO_CLOSE int notify_fd = systemd_notify_open();
    const struct service service = {routes_handle, routes_is_scrape, routes, registry->options->max_scrapes};
    r = startup_end(registry, SIGNALS_SERVING, error);
    if (r >= 0)
        r = server_start(listeners, web, &service, &server, error);
    if (r < 0)
        return r;
    systemd_notify(notify_fd, "READY=1");

    ticker_start(&ticker, REGISTRY_BEAT_NS);
    while (ticker_wait(&ticker)) {
        if (signals_take_reload()) {
            log_info("reloading");
            registry_reload(registry);
            web_forget_complaint(web);
        }
        registry_beat(registry);
        findings_gauge_update(&routes->findings);
        server_sweep(server);
        web_reload(web);
        if (!registry_find_fault(registry))
            systemd_notify(notify_fd, "WATCHDOG=1");
    }
    systemd_notify(notify_fd, "STOPPING=1");
    log_info("stopping");
    linger_with_probes();
    server_stop(server);
    return 0;
}

int serve_run(const struct options *options, struct web *web, struct error *error)
{
    struct listeners listeners = {0};
    struct registry *registry = NULL;
    int r = 0;

    signal(SIGPIPE, SIG_IGN);
    /* Bind first, so that a port that is in use fails the start before any BPF object is loaded. */
    if (options->systemd_socket)
        r = systemd_take_sockets(&listeners, error);
    for (size_t i = 0; r == 0 && !options->systemd_socket && i < options->listen_addresses.n; i++)
        r = listeners_add(&listeners, options->listen_addresses.items[i], error);
    if (r == 0)
        r = registry_new(options, &registry, error);
    if (r == 0) {
        struct routes routes = {registry};

        diagnoser_open(&routes.diagnoser, registry);
        findings_gauge_open(&routes.findings, registry);
        r = serve(&routes, &listeners, web, error);
        findings_gauge_close(&routes.findings);
        diagnoser_close(&routes.diagnoser);
    }
    registry_free(registry);
    listeners_close(&listeners);
    return r;
}
