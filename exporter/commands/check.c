/* SPDX-License-Identifier: MIT */
#include "exporter/commands/check.h"

#include <sys/utsname.h>

#include "exporter/base/offload.h"
#include "exporter/base/util.h"
#include "exporter/registry/registry.h"
#include "metrics/text.h"

static void print_row(const char *result, const char *kind, const char *name, const char *detail)
{
    AUTO_BUF line = {0};

    buf_printf(&line, "%-5s %s ", result, kind);
    text_put_clean(&line, name);
    if (detail) {
        buf_puts(&line, ": ");
        text_put_clean(&line, detail);
    }
    puts(buf_string(&line));
}

static void print_collector(const struct collector *collector)
{
    const struct health *health = &collector->health;

    if (!collector->selected)
        print_row("off", "collector", collector->type->name, NULL);
    else if (collector->running)
        print_row("ok", "collector", collector->type->name, NULL);
    else
        print_row("FAIL", "collector", collector->type->name, collector->error.text);

    for (const struct probe_status *probe = health->probes; probe < health->probes + health->n_probes; probe++)
        print_row(probe->attached ? "ok" : "FAIL", "  probe", probe->name,
                  probe->problem ? probe->problem : probe->method);
    for (size_t i = 0; collector->running && i < health->n_features; i++) {
        const struct feature *feature = &health->features[i];

        print_row(feature->is_present ? "ok" : "lacks", "  feature", feature->name,
                  feature->is_present ? NULL : feature->why_absent);
    }
}

static void print_needs(const struct options *options)
{
    struct capability_list list;

    selection_list_capabilities(options, &list);
    for (const struct capability_need *need = list.needs; need < list.needs + list.n; need++) {
        AUTO_BUF detail = {0};

        buf_puts(&detail, "needs ");
        capability_put_name(&detail, need->capability);
        buf_printf(&detail, " %s%s", need->purpose, need->span == CAPABILITY_KEPT ? ", and keeps it" : "");
        print_row(capability_is_held(need->capability) ? "ok" : "lacks", "flag", need->flag, buf_string(&detail));
    }
}

static int check(const struct options *options)
{
    struct registry *registry;
    struct utsname system;
    struct error error;

    uname(&system);
    print_needs(options);
    if (registry_new(options, &registry, &error) < 0) {
        print_row("FAIL", "kernel", system.release, error.text);
        return EXIT_FAILURE;
    }
    print_row("ok", "kernel", system.release, "BTF and privileges");

    bool all_well = true;
    for (size_t i = 0; i < n_collector_types; i++) {
        print_collector(&registry->collectors[i]);
        all_well &= registry->collectors[i].running || !registry->collectors[i].selected;
    }
    if (all_well && registry_check_started(registry, &error) < 0) {
        print_row("FAIL", "collector", "selection", error.text);
        all_well = false;
    }
    registry_free(registry);
    return all_well ? EXIT_SUCCESS : EXIT_FAILURE;
}

static int check_and_flush(void *options)
{
    int status = check(options);

    fflush(stdout);
    return status;
}

int check_run(const struct options *options)
{
    return offload_run(check_and_flush, (void *)options); /* its output may be a file */
}
