/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/*
 * Per-thread state in an open-addressed hash table, which is a plain array that user space can map and scan.
 *
 * A thread's home is the entry at its tid modulo the table's size. Nearly every thread is found there, with no helper
 * call, lock or allocation. If its home is taken, a thread tries further entries at a stride that is derived from its
 * tid. The home counts how many of its threads are displaced in this way, and a lookup searches on only if that count
 * is not 0. Entries never move, and a search does not stop at a free entry, so freeing one needs no tombstone.
 *
 * The events of one thread never run on two CPUs at once, so an entry needs no lock. The only race is between two
 * threads that claim the same free entry, and thread_claim settles it.
 *
 * The including file defines the type `thread_entry`, with the fields `owner` and `displaced`; thread_reset(), which
 * initialises its other fields; and config.thread_mask.
 */
#pragma once

#include "bpf/object.h"

#define THREAD_ATTEMPTS_MAX 32

SHARED_ARRAY(threads, thread_entry);

static __always_inline __u32 thread_index(__u32 tid, __u32 attempt)
{
    __u32 stride = (tid * 0x9e3779b1U) >> 12 | 1;

    return (tid + attempt * stride) & config.thread_mask;
}

static __always_inline thread_entry *thread_home(__u32 tid)
{
    return array_at(&threads, thread_index(tid, 0));
}

static __always_inline __u64 claim_of(__u32 tid)
{
    return (union thread_owner){.tid = tid, .claims = 1}.word;
}

/*
 * A try-lock without compare-and-swap, which BPF lacks in Linux 5.10. A thread atomically adds its claim to the owner
 * word and reads the word back. It has won if it sees only its own claim, and otherwise it subtracts the claim again.
 * If two threads race, the one that adds second sees both claims, so at most one wins.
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

/*
 * Finds or claims an entry away from the thread's home, and returns its index or -1. It is a global function so that
 * the verifier walks the loop only once.
 */
__noinline int thread_search(__u32 tid, int claim)
{
#pragma nounroll
    for (__u32 attempt = 1; attempt < THREAD_ATTEMPTS_MAX; attempt++) {
        __u32 index = thread_index(tid, attempt);
        thread_entry *thread = array_at(&threads, index);

        if (thread && (claim ? thread_claim(thread, tid) : thread->owner.tid == tid))
            return (int)index;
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

/* Adds a thread that thread_find did not find. Returns NULL if every entry that it may use is taken. */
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
