/* SPDX-License-Identifier: MIT */
#pragma once

#include <pthread.h>

#include "exporter/base/clock.h"
#include "exporter/registry/selection.h"

/* The collectors of this process, in the order of collector_types. Any thread may use it. */
struct registry {
    const struct options *options;
    pthread_mutex_t lock;
    int stats_fd; /* keeps the kernel's BPF statistics on */
    bool paused;
    uint64_t beats;
    struct filter filter;
    struct resources resources;
    struct collector collectors[];
};

#define ALL_COLLECTORS UINT32_MAX

/* Tries to start every selected collector. Fails only where none could; see registry_verdict for the rest. */
int registry_new(const struct options *options, struct registry **ret, struct error *error);
void registry_free(struct registry *registry);

/* Whether it is worth serving: a collector runs, and so does each that was asked for. */
int registry_verdict(const struct registry *registry, struct error *error);

#define REGISTRY_BEAT_NS (NS_PER_SECOND / 2)

/* Call every REGISTRY_BEAT_NS, for the collectors' ticks. */
void registry_beat(struct registry *registry);

/* Returns false if no collector has such a page. */
bool registry_route(struct registry *registry, const struct request *request, struct response *response);

/* Stops or restarts measuring. The probes stay attached, as privileges may be gone by then. */
void registry_pause(struct registry *registry, bool paused);

/* `wanted` has a bit for each collector. A failure is left in snapshot->error. */
void registry_collect(struct registry *registry, uint32_t wanted, struct snapshot *snapshot);
