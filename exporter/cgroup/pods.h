/* SPDX-License-Identifier: MIT */
/* Decides how the cgroups of a Kubernetes pod are named. pods.c explains the rules. */
#pragma once

#include "exporter/cgroup/namer.h"
#include "exporter/cgroup/walk.h"

struct pod_naming {
    enum naming naming;
    const struct kubelet_link *link; /* gives the namespace and the pod; NULL to name it by its ids */
    char container[64];
    bool is_whole_pod; /* the name has no container in it */
    bool is_standby;   /* as in struct cgroup_identity */
};

/* `directory` is a pod, or a container or a sandbox in one. `age_ns` is the time since it was first seen. */
void pods_judge(const struct namer *namer, const struct cgroup_directory *directory, uint64_t age_ns,
                struct pod_naming *ret);

/* Whether pods_judge would read files, which may block. */
bool pods_judge_reads_files(const struct namer *namer, const struct cgroup_directory *directory);
