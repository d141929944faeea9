/* SPDX-License-Identifier: MIT */
/* The difference between two snapshots, looked up by metric and label name as a PromQL query would. */
#pragma once

#include "metrics/snapshot.h"

/*
 * Lists how far each series of a family has grown since `earlier`. A gauge keeps its value. The list belongs to
 * `later`.
 */
struct series *growth_of(struct snapshot *later, const struct snapshot *earlier, const char *name);

/* The number of samples in all buckets. */
uint64_t growth_count(const struct histogram *histogram);
