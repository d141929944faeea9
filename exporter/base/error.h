/* SPDX-License-Identifier: MIT */
#pragma once

#include <errno.h>
#include <stdio.h>

/* Why something failed, as one line for a person: "cause; fix". Whoever gives up on it logs it, once. */
struct error {
    char text[768];
};

/* Evaluates to `code`, a negative errno. */
#define error_set(error, code, ...) (snprintf((error)->text, sizeof((error)->text), __VA_ARGS__) < 0 ? -EINVAL : (code))

#define error_no_memory(error) error_set(error, -ENOMEM, "out of memory; raise this process's memory limit")
