/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* The layouts that the hardirq probes share with their collector. */
#pragma once

#include "bpf/abi/common.h"

#define IRQ_SLOTS 64
#define IRQ_SLOT_OTHER 0

/* The key of the map "names", which gives a handler's slot. Zeros fill the rest. */
struct irq_name {
    char text[64];
};

struct hardirq_cpu {
    struct drops drops;
    __u64 since_ns;
    __u64 unnamed; /* runs of a handler that is not in "names" */
    struct hist slots[IRQ_SLOTS];
} ROW_ALIGNED;
