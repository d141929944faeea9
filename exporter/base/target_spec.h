/* SPDX-License-Identifier: MIT */
/* The syntax of a target: the function or tracepoint that a --function or --count flag names. */
#pragma once

#include <stdbool.h>

#include "exporter/base/error.h"

enum target_kind {
    TARGET_KERNEL_FUNCTION,
    TARGET_USER_FUNCTION,
    TARGET_TRACEPOINT,
};

/* The parts of one flag's value. */
struct target_spec {
    enum target_kind kind;
    bool timed;
    char label[512];
    char scope[512]; /* a user function's file, or a tracepoint's group */
    char name[512];
};

/* `timed` is true for --function. Returns 0, or -EINVAL with a message that lists the valid forms. */
int target_spec_parse(const char *text, bool timed, struct target_spec *ret, struct error *error);
