/* SPDX-License-Identifier: MIT */
/* Lists the kernel's functions from /proc/kallsyms. */
#pragma once

#include <stdint.h>
#include <stdio.h>

/* Valid during one call of the visitor. */
struct kernel_symbol {
    uint64_t address; /* 0 where the kernel hides it from this process */
    const char *name;
    const char *module; /* NULL for the kernel itself */
};

typedef void kernel_symbol_visitor(void *context, const struct kernel_symbol *symbol);

/* Visits the kernel's functions, in the file's order. Returns 0 or -errno. */
int kallsyms_visit(const char *procfs, kernel_symbol_visitor *visit, void *context);

/*
 * The kernel decides whether to show addresses when the file is opened, so the stream keeps showing them after
 * privileges are dropped. Returns NULL with errno set on failure.
 */
FILE *kallsyms_open(const char *procfs);
void kallsyms_visit_stream(FILE *stream, kernel_symbol_visitor *visit, void *context);
