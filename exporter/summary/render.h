/* SPDX-License-Identifier: MIT */
/* The forms of a summary. Both make every name printable. */
#pragma once

#include "exporter/history/history.h"
#include "exporter/summary/summary.h"

/* Writes the members of a JSON object without its braces, so that the caller can add some. */
void render_json_members(struct buf *out, const struct summary *summary);

/* The waits in each record of the last `length_ns`, as JSON. `offset_ns` turns the history's times into Unix time. */
void render_history(struct buf *out, const struct history *history, uint64_t length_ns, uint64_t now_ns,
                    uint64_t offset_ns);

/* Seconds since 1970, to the millisecond. */
void render_unix_time(struct buf *out, uint64_t ns);

/* The findings, for a terminal. */
void render_findings(struct buf *out, const struct summary *summary);
/* The cgroups that lost most, for a terminal. */
void render_cgroups(struct buf *out, const struct window *window);

typedef uint64_t activity_measure(const struct activity *activity);

/* Appends pointers to the cgroups that have any time, the largest by `measure` first. Returns how many there are. */
size_t render_rank_cgroups(const struct window *window, activity_measure *measure, struct buf *ret);
