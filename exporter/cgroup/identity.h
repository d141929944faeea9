/* SPDX-License-Identifier: MIT */
/* Decides whether a cgroup gets series of its own, and with which labels. pods.c has the rules for Kubernetes. */
#pragma once

#include "exporter/cgroup/hierarchy.h"
#include "exporter/cgroup/kubelet.h"
#include "exporter/cgroup/walk.h"

/* The fields before FIELD_PATH label all of a cgroup's series. The rest appear only on sched_cgroup_info. */
enum cgroup_field {
    FIELD_CGROUP,
    FIELD_NAMESPACE,
    FIELD_POD,
    FIELD_CONTAINER,
    FIELD_PATH,
    FIELD_UNIT,
    FIELD_POD_UID,
    FIELD_CONTAINER_ID,
    FIELD_QOS,
    N_FIELDS,
};

extern const char *const cgroup_field_names[N_FIELDS];

/* The fields point into `text`, so a single free() releases everything. */
struct cgroup_identity {
    const char *fields[N_FIELDS];
    bool is_merged;  /* it stands for all cgroups that match a --cgroup.merge */
    bool is_standby; /* a pod's name, which is used only for containers that cannot have their own */
    char text[];
};

/* A NULL field becomes an empty string. Returns NULL when out of memory. */
struct cgroup_identity *cgroup_identity_new(const char *const fields[N_FIELDS]);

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
    struct kubelet kubelet;
};

/*
 * `age_ns` is the time since the caller first saw the cgroup. *ret is set only for NAMING_PROVISIONAL and NAMING_FINAL,
 * and the caller frees it.
 */
enum naming cgroup_identify(struct namer *namer, const struct cgroup_folder *directory, uint64_t age_ns,
                            struct cgroup_identity **ret);
