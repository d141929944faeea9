/* SPDX-License-Identifier: MIT */
/* The collectors that this build has, and which of them the flags select. */
#pragma once

#include "exporter/loader/collector.h"

extern const struct collector_type *const collector_types[];
extern const size_t n_collector_types;

/* The position in collector_types, or -1 for an unknown name. */
int collector_type_index(const char *name);

/* Whether --collector.NAME is given. */
bool selection_is_named(const struct options *options, const char *name);

/* Whether flags other than its own call for a collector: directly, or through a collector that needs it. */
bool selection_is_implied(const struct options *options, size_t index);

/* Whether the user asked for a collector, by its own flag or by others. */
bool selection_is_required(const struct options *options, size_t index);

/* Whether a collector is to run: it is required, or it is on by default and not switched off. */
bool selection_includes(const struct options *options, size_t index);

/* The capabilities that the flags need beyond CAP_BPF and CAP_PERFMON. */
void selection_list_capabilities(const struct options *options, struct capability_list *ret);
