/* SPDX-License-Identifier: MIT */
#pragma once

#include "metrics/snapshot.h"

/* Reading snapshots by name, as a query would. */

/* Empty for a label that the series lacks. */
const char *growth_label(const struct series *series, const char *name);

/* Lists how far each series of a family has grown since `earlier`. A gauge keeps its value. The list belongs to
 * `later`. */
struct series *growth_of(struct snapshot *later, const struct snapshot *earlier, const char *name);

uint64_t growth_count(const struct histogram *histogram);
