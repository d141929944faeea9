/* SPDX-License-Identifier: MIT */
/*
 * Frees the entries of dead threads in a table of bpf/thread_table.h. The probes do that themselves, unless they miss
 * the thread's end: its last switch may go unreported, and exec changes a thread's id.
 */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "bpf/abi/common.h"

#define SUSPECTS_MAX 256
#define SWEEP_PARTS 8

/* Set the first four fields. The rest starts as zeros. */
struct thread_sweep {
    volatile void *entries;
    size_t n_entries, entry_size, displaced_offset;

    size_t ticks, used, used_by_part[SWEEP_PARTS];
    size_t cursor, n_suspects;
    struct suspect {
        uint32_t index, tid;
        uint64_t since_ns;
    } suspects[SUSPECTS_MAX];
};

/* Call it once a second. Returns the number of entries in use, which in a large table is up to 8 s old. */
size_t thread_sweep_tick(struct thread_sweep *sweep, uint64_t now_ns);
