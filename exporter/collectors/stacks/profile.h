/* SPDX-License-Identifier: MIT */
#pragma once

#include "bpf/abi/stacks.h"
#include "exporter/cgroup/hierarchy.h"
#include "exporter/loader/collector.h"
#include "exporter/symbols/processes.h"

/* One profile, from its request to its answer. Each step has a file: parameters, record, name, encode. */

#define PROFILE_FRAMES_MAX (KERNEL_FRAMES + USER_FRAMES + 2)

/* Texts are numbers in the profile's string table. */
struct sample {
    uint64_t value;
    uint32_t task, cgroup, state;
    uint32_t n_frames;
    uint32_t frames[PROFILE_FRAMES_MAX]; /* innermost first */
};

struct profile {
    struct profile_request request;
    uint64_t duration_ns;
    double sample_share;
    bool folded;

    struct buf totals; /* struct stack_total */
    uint64_t lost_value;
    uint64_t n_lost_at_end; /* stacks of blocks that outlasted it */
    int socket;
    struct processes processes;

    struct buf samples; /* struct sample, scaled back up */
    struct buf strings; /* char *, printable, each once; number 0 is empty */
    void *string_tree;
};

/* Returns -EINVAL with what is wrong. */
int profile_parse(struct profile *profile, const struct options *options, const struct hierarchy *hierarchy,
                  const struct request *request, struct error *error);

/* Whether the client has left or the server is stopping, waiting up to `ms` for either. */
bool profile_is_cancelled(const struct profile *profile, int ms);

/* Attaches, waits, detaches and empties the maps. Returns -ECANCELED once it is, and -EINTR after a pause. */
int profile_record(struct profile *profile, const struct object *object);

/* Turns totals into samples. `kallsyms` may be NULL. */
void profile_name(struct profile *profile, FILE *kallsyms, const struct hierarchy *hierarchy);

uint32_t profile_intern(struct profile *profile, const char *text);

static inline const char *profile_string(const struct profile *profile, uint32_t number)
{
    return number > 0 ? ((char *const *)profile->strings.data)[number] : "";
}

void profile_encode_pprof(struct profile *profile, struct buf *out);
void profile_encode_folded(struct profile *profile, struct buf *out);

void profile_free(struct profile *profile);
