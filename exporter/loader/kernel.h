/* SPDX-License-Identifier: MIT */
/* Finds out what the running kernel offers, and explains its refusals. */
#pragma once

#include <stdbool.h>

#include "exporter/base/error.h"

struct btf;

/* It holds some megabytes of type information, so close it after the start. */
struct kernel {
    struct btf *btf;
    const char *sysfs;
    unsigned n_cpus;        /* the highest possible CPU number, plus one */
    unsigned n_cpus_online; /* the same of those online at the start */
    unsigned n_rows;        /* the same of those that get counters: the online ones, and room for more */
};

/* Fails, with the cause and the fix, where no BPF object could load. */
int kernel_open(const char *sysfs, struct kernel *ret, struct error *error);
void kernel_close(struct kernel *kernel);

/* How many arguments a tracepoint passes, or -ENOENT where this kernel lacks it. */
int kernel_tracepoint_arguments(const struct kernel *kernel, const char *name);

/* Whether sched_switch passes the state of the task that leaves. */
bool kernel_switch_has_state(const struct kernel *kernel);

/* Whether lockdown forbids BPF programs to read kernel memory through helpers. */
bool kernel_is_locked_down(const struct kernel *kernel);

bool kernel_has_struct(const struct kernel *kernel, const char *name);
bool kernel_has_field(const struct kernel *kernel, const char *struct_name, const char *field);

/* 1 for a field that is a pointer, 2 for a pointer to a pointer, and 0 for any other or none. */
unsigned kernel_pointer_depth(const struct kernel *kernel, const char *struct_name, const char *field);

/* The address of one per-CPU variable less that of another, or 0 unless the kernel's BTF lists both. */
long kernel_per_cpu_distance(const struct kernel *kernel, const char *from, const char *to);

/* False inside a pid namespace, where the pids that BPF programs see belong to other processes, or to none. */
bool kernel_sees_our_pids(void);

/* Explains why the kernel answered `code` when asked to `action`, such as "load the BPF programs". Returns `code`. */
int kernel_explain(const struct kernel *kernel, int code, const char *action, struct error *error);
