/* SPDX-License-Identifier: MIT */
/*
 * On a host with both cgroup versions, a runtime may put its containers in only one tree. In the other they all count
 * as the runtime's own service. This warns when that is the tree in use.
 */
#pragma once

#include "exporter/cgroup/hierarchy.h"

struct hybrid {
    bool is_watching; /* there is another tree, and no warning has been given */
    struct hierarchy unused;
    uint64_t suspect_id; /* a container that was missing at the last check */
    uint64_t due_ns;
};

void hybrid_open(struct hybrid *hybrid, const struct options *options, const struct hierarchy *used);

/* Call often. `has_changed` says that cgroups have been made since the last call. */
void hybrid_check(struct hybrid *hybrid, const struct options *options, const struct hierarchy *used, bool has_changed,
                  uint64_t now_ns);
