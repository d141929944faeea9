/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/*
 * Groups kernel threads into families by name: "kworker/u8:1" is a kworker, and "kswapd0" a kswapd. A family gets its
 * number when one of its threads first runs, and keeps it. User space reads the names from the map "families".
 */
#pragma once

#include "bpf/sched/state.h"

#define FAMILY_TRIES 24

struct {
    __uint(type, BPF_MAP_TYPE_HASH);
    __uint(max_entries, N_FAMILY_NUMBERS);
    __type(key, __u32);
    __type(value, union family_name);
} families SEC(".maps");

/* Linux 5.10 cannot hand out numbers atomically, so a name takes the first free one from its hash onwards. */
__noinline int family_number(__u64 first_word, __u64 second_word)
{
    static const union family_name ksoftirqd = {"ksoftirqd"};
    union family_name name = {.words = {first_word, second_word}};
    __u32 hash = (__u32)((first_word + second_word) * 0x9e3779b97f4a7c15 >> 40);

    if (first_word == ksoftirqd.words[0] && second_word == ksoftirqd.words[1])
        return FAMILY_KSOFTIRQD;
#pragma nounroll
    for (__u32 i = 0; i < FAMILY_TRIES; i++) {
        __u32 number = FAMILY_FIRST_LISTED + (hash + i) % (N_FAMILY_NUMBERS - FAMILY_FIRST_LISTED);

        if (!bpf_map_lookup_elem(&families, &number) &&
            bpf_map_update_elem(&families, &number, &name, BPF_NOEXIST) == 0)
            ATOMIC_ADD(policy.listed_families, 1);

        const union family_name *listed = bpf_map_lookup_elem(&families, &number);
        if (listed && listed->words[0] == first_word && listed->words[1] == second_word)
            return (int)number;
    }
    ATOMIC_ADD(policy.unlisted_families, 1);
    return FAMILY_UNLISTED;
}

/* 1 or 0, without a branch, since each would multiply the verifier's work. */
static __always_inline __u64 is_between(__u64 c, __u64 first, __u64 last)
{
    return exceeds(c, first - 1) & exceeds(last + 1, c);
}

/*
 * A family's name is the thread's name up to the first slash. If it has none, digits and -.:_ at its end are removed.
 */
__noinline int family_of_comm(__u64 first_word, __u64 second_word)
{
    union family_name name = {.words = {first_word, second_word}};
    __u64 length = 0, goes_on = 1;

#pragma unroll
    for (__u64 i = 0; i < sizeof(name.text) - 1; i++) {
        __u64 c = (__u8)name.text[i], is_slash = is_between(c, '/', '/');
        __u64 is_kept = exceeds(c, 0) & ~(is_between(c, '-', ':') | is_between(c, '_', '_'));

        length += goes_on * (is_slash * (i - length) + is_kept * (i + 1 - length));
        goes_on &= exceeds(c, 0) & ~is_slash;
    }
#pragma unroll
    for (__u64 i = 0; i < sizeof(name.text); i++)
        name.text[i] = (char)(name.text[i] * exceeds(length, i));
    return length > 0 ? family_number(name.words[0], name.words[1]) : FAMILY_UNLISTED;
}

static __always_inline union family_name comm_of(const struct task_struct *task)
{
    union family_name comm;

    comm.words[0] = ((const __u64 *)task->comm)[0];
    comm.words[1] = ((const __u64 *)task->comm)[1];
    return comm;
}
