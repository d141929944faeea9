/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* The layouts that the hardirq object shares with its collector. */
#pragma once

#include "bpf/abi/common.h"

#define IRQ_HISTOGRAMS 64
#define IRQ_HISTOGRAM_OTHER 0
#define IRQ_HISTOGRAM_WANTED IRQ_HISTOGRAMS /* the probe has added the name, and counts it as "other" meanwhile */

/* The key of the map "names", which gives the index of a handler's histogram. Zeros fill the rest. */
struct irq_name {
    char text[64];
};

struct hardirq_cpu {
    struct drops drops;
    struct open_handler {
        __u64 since_ns, line;
    } outer, inner;
    __u64 added; /* names that this CPU has added to "names" */
    struct hist by_name[IRQ_HISTOGRAMS];
} ROW_ALIGNED;
