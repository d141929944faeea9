/* SPDX-License-Identifier: MIT */
/* What the rules for names read, and what they can decide about a cgroup. */
#pragma once

#include "exporter/cgroup/hierarchy.h"
#include "exporter/cgroup/kubelet.h"

enum naming {
    /* It gets no name of its own, and its tasks count under the nearest ancestor that has one. */
    NAMING_NEVER,
    NAMING_NOT_YET,     /* kubelet's link is probably about to appear; ask again at the next walk */
    NAMING_NOT_FOR_NOW, /* no link and no visible workload; ask again, but there is no hurry */
    NAMING_PROVISIONAL, /* it has no link, so its name may change */
    NAMING_FINAL,
};

struct namer {
    const struct options *options;
    const struct hierarchy *hierarchy;
    const struct kubelet_links *links;
};
