/* SPDX-License-Identifier: MIT */
/* A runtime that compiles code as it runs can list that code in /tmp/perf-PID.map, as lines of START SIZE NAME. */
#pragma once

#include <stdint.h>
#include <stdio.h>

typedef void perf_map_visitor(void *context, uint64_t start, uint64_t size, const char *name);

/* Opens a process's map as that process sees it, also inside a container. Returns an O_PATH descriptor or -errno. */
int perf_map_find(const char *procfs, uint32_t pid);

/* Skips malformed lines. Code that was compiled later comes later. */
void perf_map_visit(FILE *map, perf_map_visitor *visit, void *context);
