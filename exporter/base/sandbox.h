/* SPDX-License-Identifier: MIT */
/*
 * Any user's program can end up in a profile, and the libraries that read its tables and names can be made to take any
 * time or memory. Only a process can be stopped safely, so they run in a child that has no capabilities.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct sandbox {
    uint64_t cpu_ns;
    size_t more_bytes; /* how much memory it may add to what it inherits */
    int kept_fd;       /* the only descriptor that it keeps, or -1 */
};

/* Zeroed memory in which the child can leave its results. Returns NULL if there is none. */
void *sandbox_share(size_t bytes);
void sandbox_unshare(void *shared, size_t bytes);

/* Of the calling thread. Unlike libcap it allocates nothing, so any child may call it. Returns whether it could. */
bool sandbox_drop_capabilities(void);

/* Runs `work` in a child, and waits for that. Returns whether it came to its end. */
bool sandbox_run(const struct sandbox *limits, void (*work)(void *context), void *context);
