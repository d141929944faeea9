/* SPDX-License-Identifier: MIT */
#pragma once

#include "exporter/base/options.h"
#include "metrics/buf.h"

/* Fails for a --user that does not exist. Call it before attaching anything. */
int privileges_check_user(const struct options *options, struct error *error);

/*
 * Becomes --user if root, gives up every capability that this kernel and these flags can do without, and logs what is
 * left. Call it before any thread starts. `map_fd` is any BPF map, to find out whether using one takes a capability.
 */
int privileges_drop(const struct options *options, int map_fd, struct error *error);

/* What a flag needs beyond CAP_BPF and CAP_PERFMON. */
struct need {
    const char *flag, *purpose;
    int capability;
    bool lasting; /* it is kept after the start */
};

#define NEEDS_MAX 11

size_t privileges_needs(const struct options *options, struct need ret[NEEDS_MAX]);

/* Appends a name such as CAP_BPF. */
void privileges_put_name(struct buf *out, int capability);
