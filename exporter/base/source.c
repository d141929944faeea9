/* SPDX-License-Identifier: MIT */
#include "exporter/base/source.h"

#include <assert.h>

#include "exporter/base/clock.h"
#include "exporter/base/log.h"
#include "exporter/base/offload.h"
#include "exporter/base/thread.h"
#include "exporter/base/util.h"

#define PATIENCE_NS (NS_PER_SECOND / 10)
#define STUCK_NS (3 * NS_PER_SECOND)

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER; /* for the list, and the fields of every source */
static struct source *sources[SOURCES_MAX];
static size_t n_sources;
static bool uses_threads;
static _Thread_local pthread_mutex_t *callers_lock;

void sources_use_threads(void)
{
    uses_threads = true;
}

void sources_yield_lock(pthread_mutex_t *held)
{
    callers_lock = held;
}

void source_open(struct source *source, const char *name, void (*read)(void *job), void *job)
{
    *source = (struct source){name, read, job, .changed = PTHREAD_COND_INITIALIZER};
    pthread_mutex_lock(&lock);
    assert(n_sources < SOURCES_MAX);
    sources[n_sources++] = source;
    pthread_mutex_unlock(&lock);
}

void source_close(struct source *source)
{
    pthread_mutex_lock(&lock);
    for (size_t i = 0; i < n_sources; i++)
        if (sources[i] == source)
            sources[i] = sources[--n_sources];
    source->is_closing = true;
    pthread_mutex_unlock(&lock);
    if (source->has_thread) {
        pthread_cond_broadcast(&source->changed);
        pthread_join(source->thread, NULL);
    }
    *source = (struct source){0};
}

/* The caller holds the lock. */
static void end_reading(struct source *source, enum source_state state)
{
    if (source->is_stuck)
        log_info("a source answers again", "source", source->name);
    source->is_stuck = false;
    source->state = state;
}

static int read_source(void *context)
{
    const struct source *source = context;

    source->read(source->job);
    return 0;
}

static void *serve(void *argument)
{
    struct source *source = argument;

    pthread_mutex_lock(&lock);
    while (!source->is_closing) {
        if (source->state != SOURCE_BUSY) {
            pthread_cond_wait(&source->changed, &lock);
            continue;
        }
        pthread_mutex_unlock(&lock);
        offload_run(read_source, source);
        pthread_mutex_lock(&lock);
        end_reading(source, SOURCE_DONE);
        /* The owner wakes on another CPU, and would go straight back to sleep if the lock were held. */
        pthread_mutex_unlock(&lock);
        pthread_cond_broadcast(&source->changed);
        pthread_mutex_lock(&lock);
    }
    pthread_mutex_unlock(&lock);
    return NULL;
}

bool source_is_free(const struct source *source)
{
    pthread_mutex_lock(&lock);
    bool is_free = source->state == SOURCE_FREE;
    pthread_mutex_unlock(&lock);
    return is_free;
}

void source_enter(struct source *source)
{
    pthread_mutex_lock(&lock);
    source->state = SOURCE_BUSY;
    source->since_ns = clock_now_ns();
    pthread_mutex_unlock(&lock);
}

void source_leave(struct source *source)
{
    pthread_mutex_lock(&lock);
    end_reading(source, SOURCE_FREE);
    pthread_mutex_unlock(&lock);
}

/* If no thread can be made, the source stays busy and counts as stuck, and sources_watch tries again. */
static void ensure_thread(struct source *source)
{
    if (!source->has_thread && source->read)
        source->has_thread = thread_start(&source->thread, serve, source) == 0;
}

void source_start(struct source *source)
{
    if (!source_is_free(source))
        return;
    if (!uses_threads) {
        offload_run(read_source, source);
        source->state = SOURCE_DONE;
        return;
    }
    source_enter(source);
    ensure_thread(source);
    pthread_cond_broadcast(&source->changed);
}

bool source_finish(struct source *source)
{
    return source_finish_within(source, PATIENCE_NS);
}

bool source_finish_within(struct source *source, uint64_t patience_ns)
{
    pthread_mutex_lock(&lock);
    struct timespec deadline = clock_deadline(source->since_ns + patience_ns);
    bool waits = source->state == SOURCE_BUSY && clock_now_ns() < source->since_ns + patience_ns;

    if (waits && callers_lock)
        pthread_mutex_unlock(callers_lock);
    while (waits && source->state == SOURCE_BUSY &&
           pthread_cond_clockwait(&source->changed, &lock, CLOCK_MONOTONIC, &deadline) == 0)
        ;

    bool is_done = source->state == SOURCE_DONE;
    if (is_done)
        source->state = SOURCE_FREE;
    pthread_mutex_unlock(&lock);
    if (waits && callers_lock)
        pthread_mutex_lock(callers_lock);
    return is_done;
}

void sources_watch(void)
{
    pthread_mutex_lock(&lock);
    for (size_t i = 0; i < n_sources; i++) {
        struct source *source = sources[i];

        if (source->state != SOURCE_BUSY)
            continue;
        ensure_thread(source);
        if (source->is_stuck || clock_now_ns() - source->since_ns < STUCK_NS)
            continue;
        source->is_stuck = true;
        log_warn(source->has_thread || !source->read
                     ? "a source is stuck, so what comes from it is not updated; look for a hung mount or process"
                     : "a source is stuck, as it cannot get a thread; raise the limit on tasks",
                 "source", source->name);
    }
    pthread_mutex_unlock(&lock);
}

size_t sources_list(struct source_status ret[SOURCES_MAX])
{
    size_t n = 0;

    pthread_mutex_lock(&lock);
    for (size_t i = 0; i < n_sources; i++) {
        size_t at = 0;

        while (at < n && !streq(ret[at].name, sources[i]->name))
            at++;
        if (at == n)
            ret[n++] = (struct source_status){sources[i]->name};
        ret[at].is_stuck |= sources[i]->is_stuck;
    }
    pthread_mutex_unlock(&lock);
    return n;
}
