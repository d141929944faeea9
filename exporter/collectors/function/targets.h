/* SPDX-License-Identifier: MIT */
/* Resolves the --function and --count flags to kernel symbols and to offsets in files. */
#pragma once

#include "exporter/collectors/function/match.h"
#include "exporter/collectors/function/user_target.h"
#include "exporter/loader/health.h"

/* One --function or --count: what the user typed, and where that is in the kernel or in a file. */
struct target {
    struct target_spec spec;
    struct candidate symbol; /* of a kernel function */
    struct user_target file; /* of a user function */
    struct error error;      /* empty while all is well */
    struct probe_status *status;
};

struct target_table {
    size_t n;
    struct target *targets;
    uint64_t return_trampoline; /* the address that kretprobes return through, or 0 where kallsyms hides it */
};

/* Finds every target. One that is not found keeps its error, so that --check can report on all of them. */
int target_table_resolve(struct target_table *table, const struct options *options, struct error *error);

void target_table_free(struct target_table *table);
