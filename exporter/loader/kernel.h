/* SPDX-License-Identifier: MIT */
#pragma once

#include <stdbool.h>

#include "exporter/base/error.h"

struct btf;

/* What the running kernel offers. It holds some megabytes of type information, so close it after the start. */
struct kernel {
    struct btf *btf;
    const char *sysfs;
    unsigned n_cpus;        /* the highest possible CPU number, plus one */
    unsigned n_cpus_online; /* the same of those online at the start */
};

/* Fails, with the cause and the fix, where no probe could load. */
int kernel_open(const char *sysfs, struct kernel *ret, struct error *error);
void kernel_close(struct kernel *kernel);

/* How many arguments a tracepoint passes, or -ENOENT where this kernel lacks it. */
int kernel_tracepoint_arguments(const struct kernel *kernel, const char *name);

/* Whether sched_switch passes the state of the task that leaves. */
bool kernel_switch_has_state(const struct kernel *kernel);

bool kernel_has_struct(const struct kernel *kernel, const char *name);

/* False inside a pid namespace, where the probes' pids mean other processes, or none. */
bool kernel_sees_our_pids(void);

/* Explains why the kernel answered `code` when asked to `action`, such as "load the probes". Returns `code`. */
int kernel_explain(const struct kernel *kernel, int code, const char *action, struct error *error);
