/* SPDX-License-Identifier: MIT */
/*
 * Loads copies of the BPF programs for one target, and attaches them by one method. The collector's object owns all the
 * descriptors that this opens.
 */
#pragma once

#include "exporter/collectors/function/user_target.h"
#include "exporter/loader/collector.h"

struct attachment {
    struct collector *collector;
    const struct function_bpf *bpf;
    const struct kernel *kernel;
    unsigned number; /* the target's index in the table */
    bool timed;
};

/* Each returns 0, or -errno with nothing left attached. */

/* `module` is empty for the kernel itself. */
int attach_fentry(const struct attachment *attachment, const char *function, const char *module);
int attach_kprobe(const struct attachment *attachment, const char *function, const char *module);
/* With `pid` -1, in every process. */
int attach_uprobe(const struct attachment *attachment, const struct user_target *target, int pid);
int attach_raw_tracepoint(const struct attachment *attachment, const char *name);
int attach_trace_event(const struct attachment *attachment, uint64_t id);
