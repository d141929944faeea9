/* SPDX-License-Identifier: MIT */
/* Finds and opens the executable or library that a --function flag names, and notices when it is replaced. */
#pragma once

#include <sys/stat.h>

#include "exporter/base/options.h"
#include "exporter/symbols/elf_file.h"

struct binary {
    char path[1024]; /* below --path.rootfs */
    int fd;          /* the caller closes it */
    struct stat status;
    struct stat root_status; /* for a path below /proc/PID: of that process's root */
};

/*
 * `name` is a path, or a bare name such as libc to search for in the usual directories. Set binary->fd to -1 first, and
 * close it after a failure too.
 */
int binary_find(const struct options *options, const char *name, struct binary *binary, struct error *error);

/* Gives `file`, which was opened from the binary, the symbols of its separate debug file, if any. */
void binary_attach_debug_file(const struct options *options, const struct binary *binary, struct elf_file *file);

/* Whether the path is below /proc/PID, and that process has ended. */
bool binary_has_lost_its_process(const struct binary *binary);

/* Whether the path now leads to another file, or to none. A uprobe stays on the file that it was attached to. */
bool binary_is_replaced(const struct options *options, const struct binary *binary);

/* Replaces the descriptor with one that only names the file. Closing a readable one waits for a hung FUSE server. */
void binary_end_reading(struct binary *binary);
