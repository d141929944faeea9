/* SPDX-License-Identifier: MIT */
/*
 * A source is something that the exporter reads and that may stop answering: a file, a directory, or files in /proc.
 * Each is read on a thread of its own, so one that is stuck delays nothing else and costs one thread.
 *
 * The owner keeps a job, with the inputs and results of one reading. The job belongs to the source's thread from
 * source_start until source_finish returns true, and to the owner at all other times. A reading that is late is not
 * given up. A later source_finish delivers it, so the source recovers by itself.
 */
#pragma once

#include <pthread.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define SOURCES_MAX 32

enum source_state {
    SOURCE_FREE,
    SOURCE_BUSY,
    SOURCE_DONE,
};

/* Only source.c uses the fields. A zeroed source is safe to close. */
struct source {
    const char *name;
    void (*read)(void *job);
    void *job;
    enum source_state state;
    bool has_thread, is_stuck, is_closing;
    uint64_t since_ns;
    pthread_t thread;
    pthread_cond_t changed;
};

/* `name` labels it in the log and the metrics. `read` is NULL for one that uses source_enter and source_leave. */
void source_open(struct source *source, const char *name, void (*read)(void *job), void *job);
/* Waits for a reading that is still going on. */
void source_close(struct source *source);

/* Whether the job is the owner's. */
bool source_is_free(const struct source *source);
/* Begins a reading, if the source is free. */
void source_start(struct source *source);
/*
 * Waits until the reading is done or a tenth of a second old, and returns true once for each that is done. The lock of
 * sources_yield_lock is released meanwhile, so call it only where others may see what that lock guards.
 */
bool source_finish(struct source *source);
/* The same, for a caller that can wait longer. */
bool source_finish_within(struct source *source, uint64_t patience_ns);

static inline bool source_run(struct source *source)
{
    source_start(source);
    return source_finish(source);
}

/* These two mark a reading that the calling thread does itself, so that it is reported if it gets stuck. */
void source_enter(struct source *source);
void source_leave(struct source *source);

/* Until this is called, readings run on the caller's thread. Threads would keep the privileges of the start. */
void sources_use_threads(void);

/* Names the lock that this thread holds whenever it calls source_finish, or NULL. */
void sources_yield_lock(pthread_mutex_t *held);

/* Logs each source that has got stuck, and retries threads that could not start. Call it about once a second. */
void sources_watch(void);

struct source_status {
    const char *name;
    bool is_stuck;
};

/* Returns how many there are. Sources that share a name count as one. */
size_t sources_list(struct source_status ret[SOURCES_MAX]);
