/* SPDX-License-Identifier: MIT */
/* Starts, ticks, scrapes and stops the collectors. registry.c explains the timing and the lock. */
#pragma once

#include <pthread.h>

#include "exporter/base/clock.h"
#include "exporter/http/scrapers.h"
#include "exporter/registry/selection.h"

/* The collectors of this process, in the order of collector_types. Any thread may use it. */
struct registry {
    const struct options *options;
    pthread_mutex_t lock;
    uint64_t n_turns; /* how often a request has taken the lock. It is read without that */
    bool is_stuck;    /* a request has given up on the lock, and none has had it since. The same applies */
    int stats_fd;     /* keeps the kernel's BPF statistics on */
    bool paused;
    bool was_paused; /* at some time since the last tick */
    uint64_t beats;
    uint64_t tick_began_ns,
        ticked_ns; /* the start and end of the last tick that finished. The end is read without the lock */
    struct scrapers scrapers;
    struct filter filter;
    struct resources resources;
    struct snapshot recorded; /* a brief one, from the last tick */
    struct history history;
    struct collector collectors[];
};

#define ALL_COLLECTORS UINT32_MAX

/*
 * Tries to start every selected collector. It fails only for a problem that affects them all, such as missing BTF.
 * registry_check_started reports the failures of single collectors.
 */
int registry_new(const struct options *options, struct registry **ret, struct error *error);
void registry_free(struct registry *registry);

/* Returns 0 if at least one collector runs, and so does every one that the user asked for. */
int registry_check_started(const struct registry *registry, struct error *error);

#define REGISTRY_BEAT_NS (NS_PER_SECOND / 2)

/* Call every REGISTRY_BEAT_NS. It runs the collectors' half ticks, and on every second call their ticks. */
void registry_beat(struct registry *registry);

/* A beat that includes a tick, whichever is due. */
void registry_tick_now(struct registry *registry);

/* Makes the next beat read every file again. */
void registry_reload(struct registry *registry);

/* These take no lock, and return NULL if all is well. A fault is one that a restart may cure. */
const char *registry_find_fault(const struct registry *registry);
const struct collector *registry_find_essential_down(const struct registry *registry);

/* For reading the history. Returns false, without the lock, if the tick is stuck. */
bool registry_lock(struct registry *registry);
void registry_unlock(struct registry *registry);

bool registry_is_stale(const struct registry *registry);

/* Passes a request to the collector that serves its path. Returns false if there is none. */
bool registry_route(struct registry *registry, const struct request *request, struct response *response);

/*
 * Stops or resumes measuring. The probes stay attached, because the privileges to attach them again may be gone.
 * Returns false if the tick is stuck.
 */
bool registry_pause(struct registry *registry, bool paused);

/*
 * Bit N of `wanted` selects collector N. `request` sets the snapshot's viewer, unless it is NULL. A failure is left in
 * snapshot->error.
 */
void registry_collect(struct registry *registry, uint32_t wanted, const struct request *request,
                      struct snapshot *snapshot);
