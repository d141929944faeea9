/* SPDX-License-Identifier: MIT */
#include "exporter/loader/thread_sweep.h"

#include "exporter/base/clock.h"
#include "exporter/base/task.h"
#include "exporter/loader/kernel.h"

/* Each check is a system call. Leaked entries do harm only in a table that is filling up. */
#define CHECKS_PER_TICK 64
#define CHECKS_PER_TICK_IF_HALF_FULL 256

#define SMALL_TABLE_ENTRIES 4096
#define TID_MAX (1 << 22) /* a larger key is not a thread's id */

/* A thread loses its id a moment before its last switch, at which the probe frees the entry. */
#define GRACE_NS (5 * NS_PER_SECOND)

static volatile union thread_owner *owner_at(const struct thread_sweep *sweep, size_t index)
{
    return (volatile union thread_owner *)((volatile char *)sweep->entries + index * sweep->entry_size);
}

static void release(const struct thread_sweep *sweep, const struct suspect *suspect)
{
    __u64 claim = (union thread_owner){.tid = suspect->tid, .claims = 1}.word;
    size_t home = suspect->tid & (sweep->n_entries - 1);

    if (__atomic_compare_exchange_n(&owner_at(sweep, suspect->index)->word, &claim, 0, false, __ATOMIC_SEQ_CST,
                                    __ATOMIC_RELAXED) &&
        home != suspect->index)
        __atomic_fetch_sub((volatile __u32 *)((volatile char *)owner_at(sweep, home) + sweep->displaced_offset), 1,
                           __ATOMIC_SEQ_CST);
}

static void judge_suspects(struct thread_sweep *sweep, uint64_t now_ns)
{
    for (size_t i = sweep->n_suspects; i-- > 0;) {
        struct suspect *suspect = &sweep->suspects[i];
        bool is_left = owner_at(sweep, suspect->index)->tid == suspect->tid && !task_exists(suspect->tid);

        if (is_left && now_ns - suspect->since_ns < GRACE_NS)
            continue;
        if (is_left)
            release(sweep, suspect);
        *suspect = sweep->suspects[--sweep->n_suspects];
    }
}

static void find_suspects(struct thread_sweep *sweep, uint64_t now_ns)
{
    size_t checks_max = sweep->used > sweep->n_entries / 2 ? CHECKS_PER_TICK_IF_HALF_FULL : CHECKS_PER_TICK;

    for (size_t n = 0, checks = 0; n < sweep->n_entries && checks < checks_max && sweep->n_suspects < SUSPECTS_MAX;
         n++) {
        size_t index = sweep->cursor++ & (sweep->n_entries - 1);
        uint32_t tid = owner_at(sweep, index)->tid;

        checks += tid != 0;
        if (tid != 0 && tid <= TID_MAX && !task_exists(tid))
            sweep->suspects[sweep->n_suspects++] = (struct suspect){(uint32_t)index, tid, now_ns};
    }
}

static void count_part(struct thread_sweep *sweep, size_t part)
{
    size_t used = 0;

    for (size_t i = part * sweep->n_entries / SWEEP_PARTS; i < (part + 1) * sweep->n_entries / SWEEP_PARTS; i++)
        used += owner_at(sweep, i)->tid != 0;
    sweep->used += used - sweep->used_by_part[part];
    sweep->used_by_part[part] = used;
}

size_t thread_sweep_tick(struct thread_sweep *sweep, uint64_t now_ns)
{
    /* Inside a pid namespace, there is no way to tell whether a thread exists. */
    if (kernel_sees_our_pids()) {
        judge_suspects(sweep, now_ns);
        find_suspects(sweep, now_ns);
    }
    for (size_t part = 0; part < SWEEP_PARTS; part++)
        if (part == sweep->ticks % SWEEP_PARTS || sweep->ticks == 0 || sweep->n_entries <= SMALL_TABLE_ENTRIES)
            count_part(sweep, part);
    sweep->ticks++;
    return sweep->used;
}
