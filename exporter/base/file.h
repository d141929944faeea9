/* SPDX-License-Identifier: MIT */
/* Reads small files whole, and opens paths below another root directory. */
#pragma once

#include <sys/stat.h>

#include "metrics/buf.h"

/* Replaces the contents of `out` with those of a file, and leaves out->data a C string. Returns 0 or -errno. */
int file_read(struct buf *out, const char *path_format, ...) __attribute__((format(printf, 2, 3)));

/* Opens `path` as if chrooted to `root`, so symbolic links cannot lead out. Returns a descriptor or -errno. */
int file_open_in_root(const char *root, const char *path, int flags);

struct file_link {
    char path[32];
};

/* The link in /proc through which a descriptor's file can be opened again. */
struct file_link file_link_of(int fd);

/* Whether a descriptor is a regular file, or cannot be told from one. This never waits for the file's server. */
bool file_may_be_regular(int fd);

/* A directory has two hard links plus one per subdirectory. Testing that saves listing a cgroup's fifty files. */
static inline bool file_has_subdirectories(const struct stat *directory)
{
    return directory->st_nlink != 2;
}

/* Like isatty, but it sends no request to a regular file's server. */
bool file_is_terminal(int fd);

/* The path that /proc shows for a descriptor, or an empty string. */
void file_path_of(int fd, char *ret, size_t size);
