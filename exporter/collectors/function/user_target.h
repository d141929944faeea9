/* SPDX-License-Identifier: MIT */
#pragma once

#include <sys/stat.h>

#include "exporter/base/options.h"
#include "exporter/base/target_spec.h"

/* A function in an executable or a library, found and judged safe to probe. */
struct user_target {
    char path[1024]; /* below --path.rootfs */
    int fd;          /* the caller closes it */
    struct stat status;
    uint64_t offset;
};

int user_target_find(const struct options *options, const struct target_spec *spec, struct user_target *ret,
                     struct error *error);

/* Whether the path now leads to another file, or to none. A probe stays on the file that it was put on. */
bool user_target_is_replaced(const struct options *options, const struct user_target *target);
