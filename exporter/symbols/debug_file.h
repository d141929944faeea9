/* SPDX-License-Identifier: MIT */
/* Finds the separate file that holds the symbols of a stripped program, by build id or by debug link. */
#pragma once

#include "exporter/symbols/elf_file.h"

/* Where a file was found. */
struct file_origin {
    const char *root;   /* the root directory of its process, or NULL */
    const char *path;   /* as /proc shows it, or NULL */
    const char *rootfs; /* the host's root, which is searched second */
};

/* Gives `file` the symbols of its debug file, if there is one whose build id or CRC matches. It may block. */
void debug_file_attach(struct elf_file *file, const struct file_origin *origin);
