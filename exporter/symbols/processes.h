/* SPDX-License-Identifier: MIT */
/*
 * Maps an address in a process to a file and an offset, from /proc/PID/maps. The files are held open, so that addresses
 * can still be named after the process has exited.
 */
#pragma once

#include <sys/types.h>

#include "exporter/symbols/resolver.h"

#define MAPPED_FILES_MAX 512
#define PROCESSES_MAX 2048

struct mapped_file {
    unsigned major, minor;
    uint64_t inode;
    int fd;           /* negative where it could not be opened */
    bool is_perf_map; /* it stands for one process's code that is in no file, and its offsets are addresses */
    char name[64];
    struct resolver resolver;
};

struct mapped_code {
    uint32_t pid, serial;
    uint64_t start, end, offset;
    struct mapped_file *file;
};

struct process {
    uint32_t pid;
    uint64_t start_code, end_code, start_stack; /* these change when it calls exec */
    struct buf latest;                          /* struct mapped_code, by address, as last read */
    uint64_t due_ns, pause_ns;                  /* for the owner */
};

/* Set procfs; the rest starts as zeros. */
struct processes {
    const char *procfs;
    struct buf mappings; /* all that any process has had */
    size_t n_files, n_processes;
    struct process processes[PROCESSES_MAX];
    struct mapped_file files[MAPPED_FILES_MAX];
    uint64_t unlisted; /* mappings that were left out because a table was full */
};

/* One executable mapping from /proc/PID/maps. `path` points into the line, and is empty for anonymous memory. */
struct maps_line {
    uint64_t start, end, offset, inode;
    unsigned major, minor;
    const char *path;
};

/* Returns false for a line that maps no code, or is malformed. */
bool maps_line_parse(const char *line, struct maps_line *ret);

/* Finds or adds a process. Returns NULL, and counts that, if there is no room. */
struct process *processes_get(struct processes *processes, uint32_t pid);

/* Returns whether its mappings differ from those of the last call. A process that has ended keeps those. */
bool processes_read(struct processes *processes, struct process *process);

/* Call after the last read. */
void processes_sort(struct processes *processes);

/* The file that an address lies in, or NULL. */
struct mapped_file *processes_find(struct processes *processes, uint32_t pid, uint64_t address, uint64_t *ret_offset);

void processes_free(struct processes *processes);
