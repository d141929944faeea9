/* SPDX-License-Identifier: MIT */
#pragma once

#include <stdbool.h>

#include "exporter/base/error.h"

enum target_kind {
    TARGET_KERNEL_FUNCTION,
    TARGET_USER_FUNCTION,
    TARGET_TRACEPOINT,
};

/* One --function or --count, taken apart. */
struct target_spec {
    enum target_kind kind;
    bool timed;
    char label[512];
    char scope[512]; /* a user function's file, or a tracepoint's group */
    char name[512];
};

/* Returns 0, or -EINVAL with the forms that would be right. */
int target_spec_parse(const char *text, bool timed, struct target_spec *ret, struct error *error);
