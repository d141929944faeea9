/* SPDX-License-Identifier: MIT */
/* The names of softirq vectors, for the softirq collector's labels and for wakers in profiles. */
#pragma once

#include <stddef.h>

#define N_SOFTIRQS 10

/* The kernel keeps this order, because /proc/stat shows it. */
static inline const char *softirq_name(size_t vector)
{
    static const char *const names[N_SOFTIRQS] = {"hi",       "timer",   "net_tx", "net_rx",  "block",
                                                  "irq_poll", "tasklet", "sched",  "hrtimer", "rcu"};

    return vector < N_SOFTIRQS ? names[vector] : "";
}
