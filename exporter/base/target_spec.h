/* SPDX-License-Identifier: MIT */
#pragma once

#include <stdbool.h>

#include "exporter/base/error.h"

enum probe_kind {
    PROBE_KERNEL_FUNCTION,
    PROBE_USER_FUNCTION,
    PROBE_TRACEPOINT,
};

/* One --function or --count, taken apart. */
struct probe_spec {
    enum probe_kind kind;
    bool timed;
    char label[512];
    char scope[512]; /* a user function's file, or a tracepoint's group */
    char name[512];
};

/* Returns 0, or -EINVAL with the forms that would be right. */
int probe_spec_parse(const char *text, bool timed, struct probe_spec *ret, struct error *error);
