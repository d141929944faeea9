/* SPDX-License-Identifier: MIT */
/*
 * On a host with both cgroup versions, a runtime may put its containers in only one tree. In the other they all count
 * as the runtime's own service. This warns when that is the tree in use.
 */
#pragma once

#include "exporter/base/source.h"
#include "exporter/cgroup/hierarchy.h"

struct hybrid {
    struct source source;
    uint64_t due_ns;
    uint64_t delay_ns; /* from a change to the next walk. It grows for as long as cgroups keep coming */
    bool has_changed;  /* since the last walk began */

    /* The source's job. */
    const struct options *options;
    const struct hierarchy *used;
    struct hierarchy unused;
    bool is_watching;    /* there is another tree, and no warning has been given */
    uint64_t suspect_id; /* a container that was missing at the last check */
    uint64_t missing_id; /* the same, at this check */
};

void hybrid_open(struct hybrid *hybrid, const struct options *options, const struct hierarchy *used);
void hybrid_close(struct hybrid *hybrid);

/* Call often. `has_changed` says that cgroups have been made since the last call. It calls source_finish. */
void hybrid_check(struct hybrid *hybrid, bool has_changed);
