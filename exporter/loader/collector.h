/* SPDX-License-Identifier: MIT */
#pragma once

#include "exporter/base/options.h"
#include "exporter/http/message.h"
#include "exporter/loader/object.h"
#include "metrics/snapshot.h"

/* A collector at work. */
struct collector {
    const struct collector_type *type;
    const struct options *options;
    const struct filter *filter;
    const struct collector
        *siblings; /* all collectors, in the order of collector_types, which is that of their starts */
    void *state;   /* type->state_size bytes, zeroed */
    struct probes probes;
    struct health health;
    struct error error; /* why the start or the latest collect failed */
    bool selected, required, running;
};

/* A page that a collector serves to GET and HEAD. */
struct collector_route {
    const char *path;
    void (*handle)(struct collector *collector, const struct request *request, struct response *response);
    bool waits; /* it runs outside the lock, beside any other call but stop */
};

/* exporter/collectors/NAME.c defines one of these as NAME_collector. One lock covers all calls after the start. */
struct collector_type {
    const char *name;
    const char *help;
    bool on_by_default;
    /* Optional. Whether other flags imply --collector.NAME. */
    bool (*is_asked_for)(const struct options *options);
    /* Optional. Where it says no, the collector is not on by default. */
    bool (*is_available)(const struct options *options);
    size_t state_size;
    int (*start)(struct collector *collector, const struct kernel *kernel);
    /* Optional. Once a second, for all that changes state. */
    void (*tick)(struct collector *collector, uint64_t now_ns);
    /* Optional. Just before each tick, and halfway between two, for the little that cannot wait a second. */
    void (*half_tick)(struct collector *collector, uint64_t now_ns);
    /* Only reads. After a failure, whatever it added is discarded. */
    int (*collect)(struct collector *collector, struct snapshot *snapshot);
    /* Optional. Frees what `state` holds, also after a failed start. */
    void (*stop)(struct collector *collector);
    /* Optional. Ends with a route that has no path. */
    const struct collector_route *routes;
};

extern const struct collector_type *const collector_types[];
extern const size_t n_collector_types;

/* Returns -1 for an unknown name. */
int collector_type_index(const char *name);

/* Whether --collector.NAME is given. */
bool collector_is_named(const struct options *options, const char *name);
