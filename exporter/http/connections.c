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

static const uint64_t deadline_seconds[PHASE_HANDLING] = {
    [PHASE_UNPROVEN] = 5, [PHASE_SENDING] = 30, [PHASE_IDLE] = 130, /* longer than a scrape interval, so that scrapers
                                                                       keep their connection */
};

static void put_out(struct connections *connections, struct connection *connection)
{
    /* Without lingering, the kernel too lets go of what the client has not read. */
    setsockopt(connection->fd, SOL_SOCKET, SO_LINGER, &(struct linger){1, 0}, sizeof(struct linger));
    shutdown(connection->fd, SHUT_RDWR);
    connection->phase = PHASE_CLOSED;
    connections->put_out++;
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

/* A scrape passes through the first two phases too, so one that is in them only goes if it is late, or one of a crowd.
 */
static void make_room(struct connections *connections)
{
    for (enum phase phase = PHASE_UNPROVEN; phase <= PHASE_IDLE; phase++) {
        struct connection *longest = longest_in(connections, phase);

        if (longest && (phase == PHASE_IDLE || clock_now_ns() - longest->since_ns > NS_PER_SECOND ||
                        count(connections, phase, phase) > CONNECTIONS_MAX / 4)) {
            put_out(connections, longest);
            return;
        }
    }
}

/* An answer then counts as sent only when the client has taken most of it, and the kernel too gives up on the rest. */
static void bound_socket(int fd)
{
    setsockopt(fd, IPPROTO_TCP, TCP_NOTSENT_LOWAT, &(int){64 << 10}, sizeof(int));
    setsockopt(fd, IPPROTO_TCP, TCP_USER_TIMEOUT, &(int){(int)deadline_seconds[PHASE_SENDING] * 1000}, sizeof(int));
}

struct connection *connections_add(struct connections *connections, int fd)
{
    struct connection *connection = malloc(sizeof(*connection));
    int own_fd = connection ? fcntl(fd, F_DUPFD_CLOEXEC, 0) : -1; /* so that it is never another socket's by then */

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
    if (count(connections, PHASE_SENDING, PHASE_SENDING) > CONNECTIONS_SENDING_MAX)
        put_out(connections, longest_in(connections, PHASE_SENDING));
    pthread_mutex_unlock(&connections->lock);
}

uint64_t connections_sweep(struct connections *connections)
{
    pthread_mutex_lock(&connections->lock);
    uint64_t now_ns = clock_now_ns();
    for (struct connection *one = connections->first; one; one = one->next)
        if (one->phase < PHASE_HANDLING && now_ns - one->since_ns > deadline_seconds[one->phase] * NS_PER_SECOND)
            put_out(connections, one);

    uint64_t n = connections->put_out;
    connections->put_out = 0;
    pthread_mutex_unlock(&connections->lock);
    return n;
}
