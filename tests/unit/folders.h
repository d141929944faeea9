/* SPDX-License-Identifier: MIT */
/* A temporary tree of folders. They are listed from the top down. */
#pragma once

#include <limits.h>
#include <sys/stat.h>

#include "tests/unit/unit.h"

/* `root` is a template for mkdtemp. */
static inline void folders_make(char *root, const char *const *folders, size_t n)
{
    char path[PATH_MAX];

    assert_non_null(mkdtemp(root));
    for (size_t i = 0; i < n; i++) {
        snprintf(path, sizeof(path), "%s/%s", root, folders[i]);
        assert_int_equal(mkdir(path, 0700), 0);
    }
}

static inline void folders_remove(const char *root, const char *const *folders, size_t n)
{
    char path[PATH_MAX];

    for (size_t i = n; i-- > 0;) {
        snprintf(path, sizeof(path), "%s/%s", root, folders[i]);
        rmdir(path);
    }
    rmdir(root);
}
