/* SPDX-License-Identifier: MIT */
#include "exporter/base/log_queue.h"

#include <errno.h>
#include <limits.h>
#include <poll.h>
#include <sys/param.h>

#include "exporter/base/clock.h"
#include "exporter/base/thread.h"
#include "exporter/base/util.h"

#define QUEUE_BYTES (32 << 10)
#define PATIENCE_MS 1000

static struct {
    pthread_mutex_t lock;
    pthread_cond_t changed;
    bool has_writer; /* a thread is in write_some, or is there to call it */
    uint64_t n_dropped;
    size_t len;
    char text[QUEUE_BYTES];
} queue = {PTHREAD_MUTEX_INITIALIZER, PTHREAD_COND_INITIALIZER};

static bool has_room(int wait_ms)
{
    return poll(&(struct pollfd){STDERR_FILENO, POLLOUT}, 1, wait_ms) > 0;
}

/*
 * Writes at most one line, and releases the lock meanwhile. A pipe that has room takes PIPE_BUF bytes without
 * blocking. Returns false if there was no room in time.
 */
static bool write_some(int wait_ms)
{
    size_t len = MIN((size_t)((char *)memchr(queue.text, '\n', queue.len) + 1 - queue.text), PIPE_BUF);

    pthread_mutex_unlock(&queue.lock);
    bool is_ready = has_room(wait_ms);
    ssize_t written = is_ready ? write(STDERR_FILENO, queue.text, len) : 0;
    bool has_failed = written < 0 && errno != EAGAIN && errno != EINTR;
    pthread_mutex_lock(&queue.lock);

    len = has_failed ? len : (size_t)MAX(written, 0);
    queue.n_dropped += has_failed && queue.text[len - 1] == '\n';
    queue.len -= len;
    memmove(queue.text, queue.text + len, queue.len);
    pthread_cond_broadcast(&queue.changed);
    return is_ready;
}

static void write_without_thread(int wait_ms)
{
    queue.has_writer = true;
    while (queue.len > 0 && write_some(wait_ms))
        ;
    queue.has_writer = false;
}

void log_queue_add(const char *line, size_t len)
{
    pthread_mutex_lock(&queue.lock);
    bool was_blocked = queue.len > 0;
    if (len > 0 && len <= QUEUE_BYTES - queue.len) {
        memcpy(queue.text + queue.len, line, len);
        queue.len += len;
    } else {
        queue.n_dropped++;
    }
    if (!queue.has_writer)
        write_without_thread(was_blocked ? 0 : PATIENCE_MS);
    pthread_cond_broadcast(&queue.changed);
    pthread_mutex_unlock(&queue.lock);
}

static void *keep_writing(void *unused)
{
    pthread_mutex_lock(&queue.lock);
    for (;;) {
        if (queue.len > 0)
            write_some(-1);
        else
            pthread_cond_wait(&queue.changed, &queue.lock);
    }
    return NULL;
}

int log_queue_start_thread(void)
{
    pthread_t thread;
    int r = thread_start(&thread, keep_writing, NULL);

    pthread_mutex_lock(&queue.lock);
    queue.has_writer = r == 0;
    pthread_mutex_unlock(&queue.lock);
    return r;
}

void log_queue_flush(void)
{
    struct timespec deadline = clock_deadline(clock_now_ns() + PATIENCE_MS * (NS_PER_SECOND / 1000));

    pthread_mutex_lock(&queue.lock);
    if (!queue.has_writer)
        write_without_thread(PATIENCE_MS);
    while (queue.has_writer && queue.len > 0 &&
           pthread_cond_clockwait(&queue.changed, &queue.lock, CLOCK_MONOTONIC, &deadline) == 0)
        ;
    pthread_mutex_unlock(&queue.lock);
}

uint64_t log_queue_count_dropped(void)
{
    pthread_mutex_lock(&queue.lock);
    uint64_t n = queue.n_dropped;
    pthread_mutex_unlock(&queue.lock);
    return n;
}
