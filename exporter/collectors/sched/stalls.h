/* SPDX-License-Identifier: MIT */
#pragma once

#include "exporter/loader/cgroup_slots.h"
#include "exporter/loader/collector.h"

/* The longest waits, both those that ended lately and those still going on, as of the last tick. */

#define STALLS_LISTED 20
#define UNSTAMPED_MAX 256

struct listed_stall {
    uint64_t wait_ns, at_ns;
    unsigned cpu;
    struct task_note task, ran;
    char cgroup[256], ran_cgroup[256]; /* copied, as a slot may change hands */
};

/* The longest first. */
struct stall_list {
    size_t n;
    struct listed_stall items[STALLS_LISTED];
};

/* A task that was waiting with no stamp. If it has not run by the next tick, it has waited at least since then. */
struct unstamped_list {
    size_t n;
    struct unstamped {
        uint32_t tid, switches;
        uint64_t since_ns;
    } items[UNSTAMPED_MAX];
};

struct stalls {
    struct collector *collector;
    const struct cgroup_slots *slots;
    int scan_link_fd;
    struct stall_list recent, ongoing;
    struct unstamped_list unstamped;
    uint64_t *oldest_by_slot_ns;
    struct task_note *running; /* by CPU */
};

int stalls_start(struct stalls *stalls, struct collector *collector, const struct cgroup_slots *slots,
                 int scan_link_fd);
void stalls_free(struct stalls *stalls);
void stalls_tick(struct stalls *stalls, uint64_t now_ns);
void stalls_write_json(const struct stalls *stalls, uint64_t now_ns, struct buf *out);

static inline uint64_t stalls_oldest_ns(const struct stalls *stalls)
{
    return stalls->ongoing.n > 0 ? stalls->ongoing.items[0].wait_ns : 0;
}
