/* SPDX-License-Identifier: MIT */
/*
 * Prometheus' rate() counts only the growth between two samples. So it loses what a series already holds when it is
 * first scraped, and what it gains after it is last scraped. For a series that can appear or go, a scraper is therefore
 * sent the value that the series began with, once, and is sent the series for a while after its end.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "metrics/wide.h"

/* A scraper that comes once a minute has come twice in this time. */
#define SCRAPED_WITHIN_NS (125 * 1000000000ULL)

/* When a series has existed. All zeros is one that has not begun. */
struct lifetime {
    uint64_t born_ns;
    uint64_t resumed_ns; /* when it last came back after an end, with its old total; or 0 */
    uint64_t ended_ns;   /* 0 until it ends */
    /* rate() extends a series that ends soon after it grew, and so overstates it. Scrapers get it until this time. */
    uint64_t lingers_until_ns;
};

/* Who asks for a snapshot. All zeros is a client, such as curl, that gets the present series with their true values. */
struct viewer {
    bool is_scraper;
    uint64_t now_ns;
    uint64_t last_ns;    /* it may already have a value of any series that began by this time */
    uint64_t earlier_ns; /* it has the final value of every series that ended by this time */
};

enum showing {
    SHOW_NOTHING,
    SHOW_ZERO,
    SHOW_RESUMED, /* the total with which it came back */
    SHOW_CURRENT,
};

static inline bool lifetime_is_open(const struct lifetime *life)
{
    return life->born_ns != 0 && life->ended_ns == 0;
}

static inline void lifetime_begin(struct lifetime *life, uint64_t now_ns)
{
    *life = life->born_ns ? (struct lifetime){life->born_ns, now_ns} : (struct lifetime){now_ns};
}

static inline enum showing lifetime_showing(const struct lifetime *life, const struct viewer *viewer)
{
    if (!viewer->is_scraper)
        return lifetime_is_open(life) ? SHOW_CURRENT : SHOW_NOTHING;
    if (!lifetime_is_open(life) && life->ended_ns <= viewer->earlier_ns && life->lingers_until_ns <= viewer->now_ns)
        return SHOW_NOTHING;
    if (life->born_ns > viewer->last_ns)
        return SHOW_ZERO;
    return life->resumed_ns > viewer->last_ns ? SHOW_RESUMED : SHOW_CURRENT;
}

static inline wide_t showing_value(enum showing showing, wide_t resumed, wide_t current)
{
    if (showing == SHOW_CURRENT)
        return current;
    return showing == SHOW_RESUMED ? resumed : 0;
}
