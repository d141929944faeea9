/* SPDX-License-Identifier: MIT */
/* Remembers when each scraper last came, so that it can be sent the start and the end of every series. */
#pragma once

#include <pthread.h>

#include "exporter/http/message.h"
#include "metrics/lifetime.h"

#define SCRAPERS_MAX 64

struct scraper {
    uint64_t kind;                /* a hash of its address and headers, and of the collectors that it asks for */
    uint64_t cookie;              /* the kernel's number for its connection, or 0 behind a proxy */
    int socket;                   /* which may have been closed since */
    bool reconnected;             /* it has come over more than one connection */
    uint64_t last_ns, earlier_ns; /* its last two visits. last_ns is 0 in a free entry */
};

/* Any thread may use it. */
struct scrapers {
    pthread_mutex_t lock;
    uint64_t started_ns;
    uint64_t n_forgotten; /* scrapers that were still coming when their entry was needed for another */
    struct scraper entries[SCRAPERS_MAX];
};

void scrapers_init(struct scrapers *scrapers, uint64_t now_ns);

/* Records a request for the metrics of `collectors`, and says what its sender has seen so far. */
struct viewer scrapers_visit(struct scrapers *scrapers, const struct request *request, uint32_t collectors,
                             uint64_t now_ns);

uint64_t scrapers_count_forgotten(struct scrapers *scrapers);
