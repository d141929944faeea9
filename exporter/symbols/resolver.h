/* SPDX-License-Identifier: MIT */
/* Names a set of addresses in one pass over a symbol table, so that no table has to stay in memory. */
#pragma once

#include <stdio.h>

#include "exporter/symbols/debug_file.h"
#include "metrics/buf.h"

/* Add the addresses, read the symbols of one source, and then ask for the names. All zeros is empty. */
struct resolver {
    struct buf entries;
};

void resolver_free(struct resolver *resolver);
void resolver_add(struct resolver *resolver, uint64_t address);

/* Each names the added addresses from one source. */
void resolver_read_kernel(struct resolver *resolver, FILE *kallsyms);
/* The addresses are offsets in the file. `origin` leads to its debug file. Names are demangled. */
void resolver_read_elf(struct resolver *resolver, int fd, const struct file_origin *origin);
void resolver_read_perf_map(struct resolver *resolver, int fd);

/* NULL for an address in no function. It lasts until the resolver is freed. */
const char *resolver_name(const struct resolver *resolver, uint64_t address);
