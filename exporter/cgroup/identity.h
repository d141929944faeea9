/* SPDX-License-Identifier: MIT */
/* Decides whether a cgroup gets series of its own, and with which labels. pods.c has the rules for Kubernetes. */
#pragma once

#include "exporter/cgroup/namer.h"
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

/*
 * `age_ns` is the time since the caller first saw the cgroup. *ret is set only for NAMING_PROVISIONAL and NAMING_FINAL,
 * and the caller frees it.
 */
enum naming cgroup_identify(const struct namer *namer, const struct cgroup_directory *directory, uint64_t age_ns,
                            struct cgroup_identity **ret);

/* Whether cgroup_identify would read files, which may block. */
bool cgroup_identify_reads_files(const struct namer *namer, const struct cgroup_directory *directory);
