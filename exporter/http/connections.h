/* SPDX-License-Identifier: MIT */
/*
 * Keeps slow and silent clients from tying up the server. libmicrohttpd's timeout counts only silence, and at its
 * connection limit it turns away the newcomer, who may be the scraper. Here each phase of a connection has a deadline,
 * and at the limit the least useful connection is evicted. Any thread may call these functions.
 */
#pragma once

#include <pthread.h>
#include <stddef.h>
#include <stdint.h>

#define CONNECTIONS_MAX 64
#define CONNECTIONS_SENDING_MAX 16
#define CONNECTIONS_BYTES_MAX ((size_t)32 << 20) /* of the answers that are being sent */

/* In the order of eviction. A connection in one of the last two phases is never evicted. */
enum phase {
    PHASE_UNPROVEN, /* it has yet to send a request that we accept */
    PHASE_SENDING,
    PHASE_IDLE, /* kept alive, until its next request has been read in full */
    PHASE_HANDLING,
    PHASE_CLOSED, /* we have closed it, and its thread is about to end */
};

struct connection {
    struct connection *next;
    int fd;
    enum phase phase;
    uint64_t since_ns;
    size_t bytes; /* of its answer, until that has been sent */
    void *user;   /* for the caller's own use */
};

/* All zeros, with the lock initialised, is empty. */
struct connections {
    pthread_mutex_t lock;
    struct connection *first;
    uint64_t n_evicted; /* a count of those closed for lack of room or past a deadline */
};

/* When out of memory or descriptors, shuts the socket down and returns NULL, which the other functions accept. */
struct connection *connections_add(struct connections *connections, int fd);

void connections_remove(struct connections *connections, struct connection *connection);

void connections_enter(struct connections *connections, struct connection *connection, enum phase phase);

/* Notes the size of a connection's answer. To keep within the limit, it evicts those that have been sending longest. */
void connections_hold(struct connections *connections, struct connection *connection, size_t bytes);
size_t connections_count_bytes(struct connections *connections);

/* Evicts connections that are past their deadline. Returns the number of all evictions since the last call. */
uint64_t connections_sweep(struct connections *connections);
