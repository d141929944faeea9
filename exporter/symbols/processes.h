/* SPDX-License-Identifier: MIT */
/*
 * Maps an address in a process to a file and an offset, from /proc/PID/maps. The files are held open, so that addresses
 * can still be named after the process has exited.
 */
#pragma once

#include <sys/types.h>

#include "exporter/symbols/resolver.h"

#define MAPPED_FILES_MAX 512

struct mapped_file {
    unsigned major, minor;
    uint64_t inode;
    int fd; /* negative where it could not be opened */
    char name[64];
    struct resolver resolver;
};

/* Set procfs; the rest starts as zeros. */
struct processes {
    const char *procfs;
    struct buf mappings;
    size_t n_files;
    struct mapped_file files[MAPPED_FILES_MAX];
    uint64_t unlisted; /* mappings that were left out because a table was full */
};

/* One executable mapping from /proc/PID/maps. `path` points into the line. */
struct maps_line {
    uint64_t start, end, offset, inode;
    unsigned major, minor;
    const char *path;
};

/* Returns false for a line that maps no code, or is malformed. */
bool maps_line_parse(const char *line, struct maps_line *ret);

/* May be called again for a process, to add what it has mapped since. */
void processes_read(struct processes *processes, uint32_t pid);

/* Call after the last read. */
void processes_sort(struct processes *processes);

/* The file that an address lies in, or NULL. */
struct mapped_file *processes_find(struct processes *processes, uint32_t pid, uint64_t address, uint64_t *ret_offset);

void processes_free(struct processes *processes);
