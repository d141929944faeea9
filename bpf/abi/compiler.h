/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* Types and compiler hints for the headers that are compiled both for BPF and for user space. */
#pragma once

#include <linux/types.h>
#include <stdbool.h>

#define ABI_INLINE static inline __attribute__((always_inline))

/* Hides a value from the optimiser, which would turn arithmetic back into branches for the verifier to explore. */
#define OPAQUE(variable) __asm__ volatile("" : "+r"(variable))

#define LIKELY(condition) __builtin_expect(!!(condition), 1)
#define UNLIKELY(condition) __builtin_expect(!!(condition), 0)
