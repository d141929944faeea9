/* SPDX-License-Identifier: MIT */
/* One profile, from the HTTP request to the response. Its steps are parameters.c, record.c, name.c and encode.c. */
#pragma once

#include "bpf/abi/stacks.h"
#include "exporter/base/source.h"
#include "exporter/cgroup/hierarchy.h"
#include "exporter/collectors/stacks/tables.h"
#include "exporter/loader/collector.h"

#define PROFILE_FRAMES_MAX (KERNEL_FRAMES + USER_FRAMES + 3)

/* The time of one stack with one waker, or with none. */
struct woken_total {
    struct stack_total total;
    struct waker waker;
};

/* All but the value and n_frames are numbers in the profile's string table. */
struct sample {
    uint64_t value;
    uint32_t task, cgroup, state, waker, waker_cgroup;
    uint32_t n_frames;
    uint32_t frames[PROFILE_FRAMES_MAX]; /* innermost first */
};

struct profile {
    struct profile_request request;
    uint64_t duration_ns;
    double sample_share;
    const char *cgroup; /* the path that was asked for, or NULL */
    bool folded, wants_wakers;
    bool is_report; /* it is for --report, and so is not thrown away when it is cancelled */

    struct buf totals; /* struct woken_total */
    uint64_t lost_value;
    uint64_t n_lost_at_end; /* blocks still open at the end, whose stacks were lost */
    uint64_t n_cut;         /* stacks that end early */
    int socket;
    struct processes processes;
    struct tables tables;

    struct buf samples; /* struct sample, with values divided by sample_share */
    struct buf strings; /* char *, indexed by a string's number; number 0 is the empty string */
    void *string_tree;
};

/* Returns -EINVAL with what is wrong. */
int profile_parse(struct profile *profile, const struct options *options, const struct hierarchy *hierarchy,
                  const struct request *request, struct error *error);

/* Whether the client has left or the server is stopping, waiting up to `ms` for either. */
bool profile_is_cancelled(const struct profile *profile, int ms);

/*
 * Attaches the program, waits, detaches it, and reads and empties the maps. Returns -ECANCELED if the profile was
 * cancelled, and -EINTR if measuring was paused meanwhile.
 */
int profile_record(struct profile *profile, const struct collector *collector, const struct hierarchy *hierarchy,
                   struct source *files);

/* Turns totals into samples. `kallsyms` may be NULL. */
void profile_name(struct profile *profile, FILE *kallsyms, const struct hierarchy *hierarchy);

/* Returns the number of a text, which is made printable and added to the string table if it is new. */
uint32_t profile_intern(struct profile *profile, const char *text);

static inline const char *profile_string(const struct profile *profile, uint32_t number)
{
    return number > 0 ? ((char *const *)profile->strings.data)[number] : "";
}

void profile_encode_pprof(struct profile *profile, struct buf *out);
void profile_encode_folded(struct profile *profile, struct buf *out);

void profile_free(struct profile *profile);
