/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* The layouts that ipi.bpf.c shares with its collector. */
#pragma once

#include "bpf/abi/common.h"

struct ipi_config {
    __u32 mask_words;
};

struct ipi_cpu {
    struct drops drops;
    __u64 sent_to;
} ROW_ALIGNED;
