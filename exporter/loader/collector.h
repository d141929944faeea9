/* SPDX-License-Identifier: MIT */
/* What a collector is. The collectors implement this interface, and the registry calls it. */
#pragma once

#include "exporter/base/options.h"
#include "exporter/history/history.h"
#include "exporter/http/message.h"
#include "exporter/loader/capabilities.h"
#include "exporter/loader/filter.h"
#include "exporter/loader/object.h"
#include "metrics/snapshot.h"

/* A BPF map that one collector provides and another one needs. Collectors know nothing else of each other. */
enum resource {
    RESOURCE_BLOCK_SITES,    /* blocked time by the kernel function that blocked */
    RESOURCE_INTERRUPT_TIME, /* each CPU's total of interrupt time, which already covers the softirqs */
    N_RESOURCES,
};

#define RESOURCE_BIT(resource) (1U << (resource))

struct resources {
    unsigned wanted;          /* a RESOURCE_BIT for each one that a selected collector needs */
    unsigned provided;        /* the same for each one whose provider has started */
    int map_fds[N_RESOURCES]; /* the providers go on owning these descriptors */
};

/* A collector in this process. */
struct collector {
    const struct collector_type *type;
    const struct options *options;
    const struct filter *filter;
    struct resources *resources;
    struct history *history; /* the ticks may add to it */
    void *state;             /* type->state_size bytes, zeroed */
    struct object object;
    struct health health;
    struct error error; /* why the start or the latest collect failed */
    bool selected;      /* it is to run */
    bool required;      /* the user asked for it, so its failure ends the program */
    bool running;
};

/* A page that a collector serves to GET and HEAD. */
struct collector_route {
    const char *path;
    void (*handle)(struct collector *collector, const struct request *request, struct response *response);
    bool is_slow; /* it runs outside the lock, at the same time as any other call except stop */
};

/*
 * exporter/collectors/NAME.c defines one of these as NAME_collector. Only `start` and `collect` are mandatory. After
 * the start, one lock covers all calls, so none may read a file. The ticks do that through base/source.h.
 */
struct collector_type {
    const char *name;
    const char *help;
    bool on_by_default;
    bool is_essential;  /* if it is selected and does not run, the exporter is not ready */
    bool is_in_history; /* registry/recorder.c lists some of its metrics, so each tick collects them */
    /* Whether other flags imply --collector.NAME. */
    bool (*is_asked_for)(const struct options *options);
    /* Where this says no, the collector is not on by default. */
    bool (*is_available)(const struct options *options);
    /* Sets of RESOURCE_BIT. The registry selects the providers of what a collector needs, and starts them first. */
    unsigned provides, needs;
    /* What it takes if the provider runs anyway, and otherwise does without. That provider also starts first. */
    unsigned uses;
    /* Adds the capabilities that these flags need beyond CAP_BPF and CAP_PERFMON. */
    void (*list_capabilities)(const struct options *options, struct capability_list *list);

    size_t state_size;
    int (*start)(struct collector *collector, const struct kernel *kernel);
    /* Once a second, for all work that changes state. */
    void (*tick)(struct collector *collector, uint64_t now_ns);
    /* Twice a second: just before each tick, and halfway between two. */
    void (*half_tick)(struct collector *collector, uint64_t now_ns);
    /* After SIGHUP. The next ticks are to read their files even if those look unchanged. */
    void (*reload)(struct collector *collector);
    /* Adds its metrics to a scrape, and changes nothing that another scrape sees. After a failure, whatever it added is
     * discarded. */
    int (*collect)(struct collector *collector, struct snapshot *snapshot);
    /* Appends the name and then the path of each cgroup that has series, each with its NUL. */
    void (*list_cgroups)(const struct collector *collector, struct buf *out);
    /* Frees what `state` holds. It is also called after a failed start. */
    void (*stop)(struct collector *collector);
    /* Ends with a route that has no path. */
    const struct collector_route *routes;
};

static inline bool resource_is_wanted(const struct collector *collector, enum resource resource)
{
    return collector->resources->wanted & RESOURCE_BIT(resource);
}

/* Call it last in `start`, when nothing can fail any more. */
static inline void resource_provide(struct collector *collector, enum resource resource, int map_fd)
{
    collector->resources->provided |= RESOURCE_BIT(resource);
    collector->resources->map_fds[resource] = map_fd;
}

/* The resource's map, or NULL if no collector provides it. */
static inline const int *resource_fd(const struct collector *collector, enum resource resource)
{
    return collector->resources->provided & RESOURCE_BIT(resource) ? &collector->resources->map_fds[resource] : NULL;
}
