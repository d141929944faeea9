/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/*
 * Per-thread state in a plain array, addressed by tid. A thread nearly always sits at its home, where finding it takes
 * no helper call, lock or allocation. Else it sits further along a stride of its own, and its home counts it as
 * displaced. Entries never move, and a search does not stop at a gap, so freeing one needs no tombstone.
 *
 * The events of one thread never run on two CPUs at once. Only two threads that claim one place can race.
 *
 * The includer defines `thread_entry`, with the fields owner and displaced; thread_reset(), which prepares
 * its other fields; and config.thread_mask.
 */
#pragma once

#include "bpf/object.h"

#define THREAD_PLACES 32

SHARED_ARRAY(threads, thread_entry);

static __always_inline __u32 thread_place(__u32 tid, __u32 attempt)
{
    __u32 stride = (tid * 0x9e3779b1U) >> 12 | 1;

    return (tid + attempt * stride) & config.thread_mask;
}

static __always_inline thread_entry *thread_home(__u32 tid)
{
    return array_at(&threads, thread_place(tid, 0));
}

static __always_inline __u64 claim_of(__u32 tid)
{
    return (union thread_owner){.tid = tid, .claims = 1}.word;
}

/* A try-lock without compare-and-swap, which 5.10 lacks: of two that add, the second cannot read its own claim alone.
 */
static __always_inline bool thread_claim(thread_entry *thread, __u32 tid)
{
    volatile __u64 *word = &thread->owner.word;

    if (*word != 0)
        return false;
    ATOMIC_ADD(thread->owner.word, claim_of(tid));
    if (*word != claim_of(tid)) {
        ATOMIC_ADD(thread->owner.word, -claim_of(tid));
        return false;
    }
    thread_reset(thread);
    return true;
}

/* Finds or claims a place away from home, or returns -1. Global, so that the verifier walks the loop only once. */
__noinline int thread_search(__u32 tid, int claim)
{
#pragma nounroll
    for (__u32 attempt = 1; attempt < THREAD_PLACES; attempt++) {
        __u32 place = thread_place(tid, attempt);
        thread_entry *thread = array_at(&threads, place);

        if (thread && (claim ? thread_claim(thread, tid) : thread->owner.tid == tid))
            return (int)place;
    }
    return -1;
}

static __noinline thread_entry *thread_find_displaced(__u32 tid)
{
    return array_at(&threads, (__u32)thread_search(tid, false));
}

static __always_inline thread_entry *thread_find(__u32 tid)
{
    thread_entry *home = thread_home(tid);

    if (!home || LIKELY(home->owner.tid == tid))
        return home;
    return home->displaced != 0 ? thread_find_displaced(tid) : NULL;
}

/* For a thread that thread_find did not find. Returns NULL when all its places are taken. */
static __noinline thread_entry *thread_add(__u32 tid)
{
    thread_entry *home = thread_home(tid);

    if (!home || thread_claim(home, tid))
        return home;

    thread_entry *thread = array_at(&threads, (__u32)thread_search(tid, true));
    if (thread)
        ATOMIC_ADD(home->displaced, 1);
    return thread;
}

static __always_inline void thread_release(thread_entry *thread, __u32 tid)
{
    thread_entry *home = thread_home(tid);

    if (home && home->owner.tid != tid)
        ATOMIC_ADD(home->displaced, -1);
    ATOMIC_ADD(thread->owner.word, -claim_of(tid));
}
