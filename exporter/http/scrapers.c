/* SPDX-License-Identifier: MIT */
/*
 * Prometheus and the agents that are compatible with it send the header X-Prometheus-Scrape-Timeout-Seconds. No request
 * says which server it comes from, so a scraper is known by its address and headers, and among several of one such kind
 * by its connection, which it keeps open between scrapes. A new connection continues a scraper of its kind whose
 * connection has closed. A proxy's connections say nothing of its clients, so they are ignored. So is its address, if
 * it passes on the client's, because one client may come through several proxies.
 *
 * Where there is doubt, assume that a scraper has seen more and not less. A missing zero loses one interval of a new
 * series, but a zero after a higher value would make rate() count the whole series twice.
 */
#include "exporter/http/scrapers.h"

#include <netinet/in.h>
#include <poll.h>
#include <sys/param.h>

#include "exporter/base/checksum.h"
#include "exporter/base/clock.h"
#include "exporter/base/util.h"

/* Prometheus looks back no further for a sample, so a scraper that stays away longer is taken for a new one. */
#define ABSENCE_MAX_NS (300 * NS_PER_SECOND)

/* The scrapers of the exporter's previous run come back within this time. */
#define START_NS (120 * NS_PER_SECOND)

void scrapers_init(struct scrapers *scrapers, uint64_t now_ns)
{
    *scrapers = (struct scrapers){.lock = PTHREAD_MUTEX_INITIALIZER, .started_ns = now_ns};
}

static uint64_t kind_of(const struct request *request, uint32_t collectors)
{
    union {
        struct sockaddr any;
        struct sockaddr_in v4;
        struct sockaddr_in6 v6;
    } peer = {.v6 = {0}};
    uint32_t hash = checksum_add(0, request->sender, strlen(request->sender));

    if (!request->names_client && getpeername(request->socket, &peer.any, &(socklen_t){sizeof(peer)}) == 0 &&
        peer.any.sa_family != AF_UNIX) {
        peer.v4.sin_port = 0; /* the port is at the same place in both families */
        hash = checksum_add(hash, &peer, sizeof(peer));
    }
    return (uint64_t)collectors << 32 | hash;
}

static uint64_t cookie_of(int socket)
{
    uint64_t cookie = 0;

    getsockopt(socket, SOL_SOCKET, SO_COOKIE, &cookie, &(socklen_t){sizeof(cookie)});
    return cookie;
}

static bool is_disconnected(const struct scraper *scraper)
{
    struct pollfd hangup = {.fd = scraper->socket, .events = POLLRDHUP};

    return scraper->cookie != 0 && (cookie_of(scraper->socket) != scraper->cookie || poll(&hangup, 1, 0) > 0);
}

/* Any disconnected scraper of this kind may be the one that is back, so each takes on what any of them has seen. */
static struct scraper *find_disconnected(struct scrapers *scrapers, uint64_t kind)
{
    struct scraper *candidates[SCRAPERS_MAX], *longest_away = NULL;
    uint64_t seen_ns = 0;
    size_t n = 0;

    for (struct scraper *one = scrapers->entries; one < scrapers->entries + SCRAPERS_MAX; one++) {
        if (one->last_ns == 0 || one->kind != kind || !is_disconnected(one))
            continue;
        candidates[n++] = one;
        seen_ns = MAX(seen_ns, one->earlier_ns);
        if (!longest_away || one->last_ns < longest_away->last_ns)
            longest_away = one;
    }
    while (n-- > 0) {
        candidates[n]->last_ns = MAX(candidates[n]->last_ns, seen_ns);
        candidates[n]->reconnected = true;
    }
    return longest_away;
}

/*
 * Just after the start, a new scraper has probably been scraping the previous run. It gets zeros, so that it loses
 * nothing of this one. That is safe unless it could be a scraper that has been here under another address.
 */
static bool has_seen_nothing(const struct scrapers *scrapers, uint64_t now_ns)
{
    for (const struct scraper *one = scrapers->entries; one < scrapers->entries + SCRAPERS_MAX; one++)
        if (one->last_ns != 0 && (one->reconnected || is_disconnected(one)))
            return false;
    return now_ns - scrapers->started_ns < START_NS && scrapers->n_forgotten == 0;
}

static struct scraper *add_scraper(struct scrapers *scrapers, uint64_t kind, uint64_t now_ns)
{
    uint64_t seen_ns = has_seen_nothing(scrapers, now_ns) ? 0 : now_ns;
    struct scraper *oldest = scrapers->entries;

    for (struct scraper *one = scrapers->entries; one < scrapers->entries + SCRAPERS_MAX; one++)
        if (one->last_ns < oldest->last_ns)
            oldest = one;
    scrapers->n_forgotten += oldest->last_ns != 0;
    *oldest = (struct scraper){.kind = kind, .last_ns = seen_ns, .earlier_ns = seen_ns};
    return oldest;
}

struct viewer scrapers_visit(struct scrapers *scrapers, const struct request *request, uint32_t collectors,
                             uint64_t now_ns)
{
    if (!request->is_scrape || !streq(request->method, "GET"))
        return (struct viewer){0};

    uint64_t kind = kind_of(request, collectors), cookie = request->is_proxied ? 0 : cookie_of(request->socket);
    struct scraper *scraper = NULL;

    pthread_mutex_lock(&scrapers->lock);
    for (struct scraper *one = scrapers->entries; one < scrapers->entries + SCRAPERS_MAX; one++) {
        if (one->last_ns + ABSENCE_MAX_NS < now_ns)
            one->last_ns = 0;
        if (one->last_ns != 0 && one->kind == kind && one->cookie == cookie)
            scraper = one;
    }
    scraper = scraper ?: find_disconnected(scrapers, kind) ?: add_scraper(scrapers, kind, now_ns);

    struct viewer viewer = {true, now_ns, scraper->last_ns, scraper->earlier_ns};
    scraper->cookie = cookie;
    scraper->socket = request->socket;
    scraper->earlier_ns = scraper->last_ns;
    scraper->last_ns = MAX(scraper->last_ns, now_ns);
    pthread_mutex_unlock(&scrapers->lock);
    return viewer;
}

uint64_t scrapers_count_forgotten(struct scrapers *scrapers)
{
    pthread_mutex_lock(&scrapers->lock);
    uint64_t count = scrapers->n_forgotten;
    pthread_mutex_unlock(&scrapers->lock);
    return count;
}
