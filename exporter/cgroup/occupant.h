/* SPDX-License-Identifier: MIT */
/* Finds the main process of a cgroup. */
#pragma once

#include <stdbool.h>

enum occupant_kind {
    OCCUPANT_UNSEEN,   /* the cgroup has no process, or none that is visible in our pid namespace */
    OCCUPANT_LAUNCHER, /* only a runtime's own process, which may be about to become the real one */
    OCCUPANT_PAUSE,    /* a pod's pause container */
    OCCUPANT_WORKLOAD,
};

struct occupant {
    enum occupant_kind kind;
    unsigned long pid;
    char command[16];
};

/*
 * The main process is the first that the kernel lists, launchers aside. If `directory` has none and `looks_below` is
 * set, it is the one with the lowest pid among those of the cgroups below.
 */
struct occupant occupant_of(const char *procfs, const char *directory, bool looks_below);
