/* SPDX-License-Identifier: MIT */
/* The label values for the states in which a task can be off the CPU. */
#pragma once

#include <stddef.h>

#include "bpf/abi/common.h"

static inline const char *off_state_name(size_t state)
{
    static const char *const names[N_OFF_STATES] = {
        [OFF_RUNNABLE] = "runnable", [OFF_SLEEP] = "sleep",
        [OFF_IOWAIT] = "iowait",     [OFF_UNINTERRUPTIBLE] = "uninterruptible",
        [OFF_PARKED] = "parked",     [OFF_STOPPED] = "stopped",
    };

    return state < N_OFF_STATES ? names[state] : "";
}
