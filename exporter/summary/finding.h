/* SPDX-License-Identifier: MIT */
/* What a diagnosis is made from, and what it finds. */
#pragma once

#include "exporter/cgroup/settings.h"
#include "exporter/history/activity.h"
#include "metrics/buf.h"

#define FINDINGS_MAX 20
#define FINDING_CULPRITS_MAX 6

enum level {
    LEVEL_OK,
    LEVEL_WARN,
    LEVEL_BAD,
};

enum finding_cause {
    FOUND_NEIGHBOR,
    FOUND_KERNEL,
    FOUND_INTERRUPT,
    FOUND_STEAL,
    FOUND_QUOTA,
    FOUND_SELF,
    FOUND_IDLE,
    FOUND_REALTIME_LIMIT,
    FOUND_BLOCKED,
    FOUND_UNKNOWN,
    FOUND_PLACEMENT,
    FOUND_SHARED_QUOTA, /* a quota turns out to be this once the settings are known */
    N_FINDING_CAUSES,
};

enum measuring {
    STATE_MEASURING,
    STATE_PAUSED,
    STATE_STALE,
    STATE_OFF, /* the sched collector is switched off */
    STATE_DOWN,
};

/* Everything that a summary is made from. */
struct situation {
    const struct window *window;
    const struct settings *settings;
    const struct options *options;
    const struct activity *only; /* the one cgroup to look at, or NULL for all */
    const char *host;
    enum measuring state;
    bool is_past; /* the window was not asked to end now */
    bool has_cgroups, has_profiles, lacks_settings;
    uint64_t asked_ns;              /* the length of window that was asked for */
    uint64_t wall_offset_ns;        /* Unix time less the window's clock */
    const struct buf *idle_cgroups; /* lines, or NULL */
};

/* The judgement that one cause has cost one cgroup too much. */
struct verdict {
    const struct activity *victim; /* of SUBJECT_NODE if no cgroup can be named */
    enum finding_cause cause;
    enum level level;
    uint64_t lost_us;
    double share, harm;
    bool is_batch; /* the victim is hardly ever woken, so nobody waits for its next answer */
    bool is_major; /* the loss is one at which an alert fires */
};

struct cure {
    const char *action;
    struct buf cgroups, commands; /* lines */
    struct buf advice;            /* harmless even if a shell runs it: see cure.h */
};

struct finding {
    struct verdict verdict;
    const char *culprits[FINDING_CULPRITS_MAX]; /* NULL after the last */
    struct buf headline, text;
    struct cure cure;
};

struct summary {
    const struct situation *situation;
    enum level level;
    const char *headline;
    struct buf notes; /* lines on what limits this summary */
    size_t n_findings, n_more;
    struct finding findings[FINDINGS_MAX];
    int error;
};

/* Does nothing for one that is listed already, or if the list is full. */
void finding_add_culprit(struct finding *finding, const char *name);
bool finding_has_culprit(const struct finding *finding, const char *name);

extern const char *const level_names[];
extern const char *const finding_cause_names[N_FINDING_CAUSES];

static inline double window_seconds(const struct window *window)
{
    return (double)(window->to_ns - window->from_ns) / 1e9;
}

/* 0 if the whole is, and at most 1. */
static inline double share_of(uint64_t part, uint64_t whole)
{
    return part >= whole ? whole > 0 : (double)part / (double)whole;
}
