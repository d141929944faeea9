/* SPDX-License-Identifier: MIT */
/* Adds up the kernel's times of a cgroup's threads, for when the cgroup's own files have no total that will do. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct thread_times {
    const char *procfs;
    bool (*is_left_out)(const void *context, uint64_t cgroup_id); /* with all below it */
    const void *context;
};

/*
 * The time that the threads in `directory` and below it have run or waited. Only the first few dozen threads count, so
 * this is a lower bound. It falls when a thread ends.
 */
uint64_t thread_times_ns(const struct thread_times *times, const char *directory);
