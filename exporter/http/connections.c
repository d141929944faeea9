/* SPDX-License-Identifier: MIT */
#include "exporter/http/connections.h"

#include <fcntl.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <stdbool.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

#include "exporter/base/clock.h"

/* The idle deadline is longer than a scrape interval, so that scrapers keep their connection. */
static const uint64_t deadline_seconds[PHASE_HANDLING] = {
    [PHASE_UNPROVEN] = 5,
    [PHASE_SENDING] = 30,
    [PHASE_IDLE] = 130,
};

static void evict(struct connections *connections, struct connection *connection)
{
    /* A linger time of zero makes the kernel discard what the client has not read, instead of holding on to it. */
    setsockopt(connection->fd, SOL_SOCKET, SO_LINGER, &(struct linger){1, 0}, sizeof(struct linger));
    shutdown(connection->fd, SHUT_RDWR);
    connection->phase = PHASE_CLOSED;
    connection->bytes = 0;
    connections->n_evicted++;
}

static size_t count(const struct connections *connections, enum phase first, enum phase last)
{
    size_t n = 0;

    for (const struct connection *one = connections->first; one; one = one->next)
        n += one->phase >= first && one->phase <= last;
    return n;
}

static struct connection *longest_in(const struct connections *connections, enum phase phase)
{
    struct connection *longest = NULL;

    for (struct connection *one = connections->first; one; one = one->next)
        if (one->phase == phase && (!longest || one->since_ns < longest->since_ns))
            longest = one;
    return longest;
}

/*
 * Evicts the oldest connection of the first phase that has one to spare. A good scrape also passes through the first
 * two phases, so a connection in those is evicted only if it has been there for over a second, or if the phase holds
 * more than a quarter of the limit.
 */
static void make_room(struct connections *connections)
{
    for (enum phase phase = PHASE_UNPROVEN; phase <= PHASE_IDLE; phase++) {
        struct connection *longest = longest_in(connections, phase);

        if (longest && (phase == PHASE_IDLE || clock_now_ns() - longest->since_ns > NS_PER_SECOND ||
                        count(connections, phase, phase) > CONNECTIONS_MAX / 4)) {
            evict(connections, longest);
            return;
        }
    }
}

/*
 * Limits the unsent data that the kernel buffers, so that a response stays in PHASE_SENDING until the client has taken
 * most of it. The timeout makes the kernel give up on the remainder after the same deadline.
 */
static void bound_socket(int fd)
{
    setsockopt(fd, IPPROTO_TCP, TCP_NOTSENT_LOWAT, &(int){64 << 10}, sizeof(int));
    setsockopt(fd, IPPROTO_TCP, TCP_USER_TIMEOUT, &(int){(int)deadline_seconds[PHASE_SENDING] * 1000}, sizeof(int));
}

struct connection *connections_add(struct connections *connections, int fd)
{
    struct connection *connection = malloc(sizeof(*connection));
    /* A duplicate, because libmicrohttpd may close its descriptor and the number be reused before we evict. */
    int own_fd = connection ? fcntl(fd, F_DUPFD_CLOEXEC, 0) : -1;

    if (own_fd < 0) {
        free(connection);
        shutdown(fd, SHUT_RDWR);
        return NULL;
    }
    bound_socket(fd);
    pthread_mutex_lock(&connections->lock);
    if (count(connections, PHASE_UNPROVEN, PHASE_HANDLING) >= CONNECTIONS_MAX)
        make_room(connections);
    *connection = (struct connection){connections->first, own_fd, PHASE_UNPROVEN, clock_now_ns()};
    connections->first = connection;
    pthread_mutex_unlock(&connections->lock);
    return connection;
}

void connections_remove(struct connections *connections, struct connection *connection)
{
    if (!connection)
        return;
    pthread_mutex_lock(&connections->lock);
    struct connection **link = &connections->first;
    while (*link != connection)
        link = &(*link)->next;
    *link = connection->next;
    pthread_mutex_unlock(&connections->lock);
    close(connection->fd);
    free(connection);
}

void connections_enter(struct connections *connections, struct connection *connection, enum phase phase)
{
    if (!connection)
        return;
    pthread_mutex_lock(&connections->lock);
    if (connection->phase != PHASE_CLOSED) {
        connection->phase = phase;
        connection->since_ns = clock_now_ns();
    }
    if (phase != PHASE_SENDING)
        connection->bytes = 0;
    if (count(connections, PHASE_SENDING, PHASE_SENDING) > CONNECTIONS_SENDING_MAX)
        evict(connections, longest_in(connections, PHASE_SENDING));
    pthread_mutex_unlock(&connections->lock);
}

static size_t count_bytes(const struct connections *connections)
{
    size_t bytes = 0;

    for (const struct connection *one = connections->first; one; one = one->next)
        bytes += one->bytes;
    return bytes;
}

void connections_hold(struct connections *connections, struct connection *connection, size_t bytes)
{
    if (!connection)
        return;
    pthread_mutex_lock(&connections->lock);
    connection->bytes = bytes;
    while (count_bytes(connections) > CONNECTIONS_BYTES_MAX && longest_in(connections, PHASE_SENDING))
        evict(connections, longest_in(connections, PHASE_SENDING));
    pthread_mutex_unlock(&connections->lock);
}

size_t connections_count_bytes(struct connections *connections)
{
    pthread_mutex_lock(&connections->lock);
    size_t bytes = count_bytes(connections);
    pthread_mutex_unlock(&connections->lock);
    return bytes;
}

uint64_t connections_sweep(struct connections *connections)
{
    pthread_mutex_lock(&connections->lock);
    uint64_t now_ns = clock_now_ns();
    for (struct connection *one = connections->first; one; one = one->next)
        if (one->phase < PHASE_HANDLING && now_ns - one->since_ns > deadline_seconds[one->phase] * NS_PER_SECOND)
            evict(connections, one);

    uint64_t n = connections->n_evicted;
    connections->n_evicted = 0;
    pthread_mutex_unlock(&connections->lock);
    return n;
}
