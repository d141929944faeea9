/* SPDX-License-Identifier: MIT */
/* Error messages that are passed up to the caller along with a negative errno. */
#pragma once

#include <errno.h>
#include <stdio.h>

/* One line for a person, in the form "cause; fix". The caller that finally gives up logs it, and no other does. */
struct error {
    char text[768];
};

/* Formats the message and evaluates to `code`, a negative errno. */
#define error_set(error, code, ...) (snprintf((error)->text, sizeof((error)->text), __VA_ARGS__) < 0 ? -EINVAL : (code))

#define error_no_memory(error) error_set(error, -ENOMEM, "out of memory; raise this process's memory limit")
