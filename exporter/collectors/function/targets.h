/* SPDX-License-Identifier: MIT */
#pragma once

#include "exporter/collectors/function/attach.h"
#include "exporter/collectors/function/match.h"

/* One --function or --count, from its text to its place in the kernel. */
struct probe {
    struct probe_spec spec;
    struct candidate symbol; /* of a kernel function */
    struct user_target file; /* of a user function */
    struct error error;      /* empty while all is well */
    struct probe_status *status;
};

struct probe_table {
    size_t n;
    struct probe *probes;
    uint64_t return_trampoline; /* 0 where kallsyms hides it */
};

/* Finds every probe's target. One that is not found keeps its error, so that --check can report on all. */
int probe_table_resolve(struct probe_table *table, const struct options *options, struct error *error);

/* Attaches all that it can, notes how each fared in the collector's health, and fails if any did. */
int probe_table_attach(struct probe_table *table, struct collector *collector, const struct kernel *kernel);

void probe_table_free(struct probe_table *table);
