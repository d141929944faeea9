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
    uint32_t pid; /* the latest process that was seen to map it */
    char *path;   /* in the first such process, or NULL */
    struct resolver resolver;
};

struct mapped_code {
    uint64_t start, end, offset;
    struct mapped_file *file;
};

struct process {
    uint32_t pid;
    uint64_t start_code, end_code, start_stack; /* these change when it calls exec */
    uint16_t reading;                           /* its latest, or 0 */
    uint64_t due_ns, pause_ns;                  /* for the owner */
};

/* Set procfs and rootfs; the rest starts as zeros. */
struct processes {
    const char *procfs, *rootfs;
    struct buf mappings, readings; /* each reading of a process that differed from its last one has a number, from 1 */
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

/* The mappings of one reading, by address. */
const struct mapped_code *processes_mappings(const struct processes *processes, uint16_t reading, size_t *ret_n);

/* Where an address lies. */
struct place {
    struct mapped_file *file; /* NULL if that is unknown */
    uint64_t offset;
    bool is_late; /* the file was found only by a later reading */
};

/* `reading` is the one that was in force when the address was seen, perhaps a parent's. 0 if there was none. */
struct place processes_find(const struct processes *processes, uint32_t pid, uint16_t reading, uint64_t address);

/* Names the offsets that were added to the file's resolver. */
void processes_resolve(const struct processes *processes, struct mapped_file *file);

void processes_free(struct processes *processes);
