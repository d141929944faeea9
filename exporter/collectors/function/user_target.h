/* SPDX-License-Identifier: MIT */
/* Finds a function in an executable or a library, and refuses one that a return probe would crash. */
#pragma once

#include "exporter/base/target_spec.h"
#include "exporter/collectors/function/binary.h"

struct user_target {
    struct binary binary;
    uint64_t offset; /* of the function, in the file */
};

/* After a success, the caller closes ret->binary.fd. */
int user_target_find(const struct options *options, const struct target_spec *spec, struct user_target *ret,
                     struct error *error);
