/* SPDX-License-Identifier: MIT */
/* Finds the kernel function that puts a task into a dispatch queue. Its name and its arguments have both changed. */
#pragma once

#include "bpf/abi/sched_ext.h"

struct btf;

struct insertion {
    const char *function;
    struct insertion_arguments arguments;
};

/* Returns -ENOENT unless the kernel has such a function, with all the arguments that the probe reads. */
int insertion_find(const struct btf *btf, struct insertion *ret);
