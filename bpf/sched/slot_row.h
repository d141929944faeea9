/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* Finds a slot's counters on a CPU. Each slot has a row of its own there, unless the CPU lends its rows (lending.h). */
#pragma once

#include "bpf/sched/state.h"

/*
 * This is in assembly for two reasons. clang would test one copy of an index and use another, which older verifiers
 * reject. And it would set registers and stack aside for lent rows on every host, while the verifier can remove the
 * few instructions here without a trace.
 */
static __always_inline struct slot_row *slot_row_or(struct sched_cpu *cpu, __u64 slot, bool takes_scratch)
{
    struct slot_row *row = cpu->slots;
    __u64 work = config.n_fixed_rows;

    __asm__("if %[slot] < %[work] goto .Lfound%=\n"
            "%[work] = config ll\n"
            "%[work] = *(u32 *)(%[work] + %[n_slots])\n"
            "if %[slot] >= %[work] goto .Lnone%=\n"
            "%[slot] += %[row]\n"
            "%[slot] = *(u8 *)(%[slot] + %[places])\n"
            "%[slot] += -1\n"
            "if %[slot] < %[n_lent] goto .Lfound%=\n"
            ".if %[takes_scratch]\n"
            "%[slot] = %[n_lent]\n"
            "goto .Lfound%=\n"
            ".endif\n"
            ".Lnone%=: %[row] = 0\n"
            "goto .Lend%=\n"
            ".Lfound%=: %[slot] *= %[size]\n"
            "%[row] += %[slot]\n"
            ".Lend%=:"
            : [row] "+&r"(row), [slot] "+&r"(slot), [work] "+&r"(work)
            : [n_slots] "i"(__builtin_offsetof(struct sched_config, n_slots)),
              [places] "i"(__builtin_offsetof(struct lent_rows, places)), [n_lent] "i"(LENT_ROWS),
              [size] "i"(sizeof(*row)), [takes_scratch] "i"((int)takes_scratch));
    return row;
}

/* The row that a slot has to itself on a CPU, or NULL. */
static __always_inline struct slot_row *slot_own_row(struct sched_cpu *cpu, __u64 slot)
{
    return slot_row_or(cpu, slot, false);
}

/* Where to count for a slot, or NULL. Call slot_row_done afterwards, before counting for another slot. */
static __always_inline struct slot_row *slot_row(struct sched_cpu *cpu, __u64 slot)
{
    return cpu ? slot_row_or(cpu, slot, true) : NULL;
}
