/* SPDX-License-Identifier: MIT */
/* Statistics about a BPF object's programs: their lost samples, their runs and their run time. */
#pragma once

#include "exporter/loader/object.h"
#include "metrics/snapshot.h"

/* Copies into `health` the lost samples that the programs and the kernel have counted. */
void object_count_losses(const struct object *object, struct health *health);

/* Adds what the kernel has counted for each program while --bpf.stats held its statistics on. */
void object_collect_stats(const struct object *object, struct snapshot *snapshot);

/* Has the kernel count every program's runs and time for as long as the returned descriptor stays open. */
int object_enable_stats(struct error *error);

const char *object_libbpf_version(void);
