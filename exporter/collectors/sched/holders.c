/* SPDX-License-Identifier: MIT */
/*
 * Each CPU logs the slices of the tasks that held it (bpf/abi/stalls.h). To find a holder, this file takes the slices
 * that overlap the given part of a wait, adds up their overlap for each task, and picks the largest sum. That sum
 * then competes with the time that interrupts and steal took from the same part.
 *
 * The CPU goes on writing its log meanwhile, so the entries are copied first, and the copy stops where they are out
 * of order.
 */
#include "exporter/collectors/sched/holders.h"

#include <stdint.h>
#include <string.h>
#include <sys/param.h>

#define PART_MIN_DIVISOR 8

/* A hash table of the tasks that held the CPU. It has room for a whole log, and uses only as much as it needs. */
struct task_table {
    size_t mask;
    struct tallied {
        const struct hold *latest; /* NULL while free */
        __u64 ns;
        bool has_short_slice;
    } entries[2 * HOLDS];
};

struct comm_text task_note_comm(const struct task_note *task)
{
    struct comm_text comm = {""};

    memcpy(comm.text, task->comm, sizeof(task->comm));
    return comm;
}

static void table_add(struct task_table *table, const struct hold *hold, const struct wait_part *part)
{
    __u64 from_ns = MAX(hold->until_ns - MIN(hold_length_ns(hold), hold->until_ns), part->from_ns);
    __u64 to_ns = MIN(hold->until_ns, part->to_ns);
    size_t at = hold->task.tid & table->mask;

    if (from_ns >= to_ns)
        return;
    while (table->entries[at].latest && table->entries[at].latest->task.tid != hold->task.tid)
        at = (at + 1) & table->mask;

    struct tallied *entry = &table->entries[at];
    bool is_short = hold_length_ns(hold) < LONG_SLICE_NS;
    /*
     * Short slices are sampled, so each represents HOLD_SAMPLE_NS. But a task's first one counts only for its own
     * length, since a task that hardly ran can be sampled once by chance.
     */
    entry->ns += is_short && entry->has_short_slice ? HOLD_SAMPLE_NS : to_ns - from_ns;
    entry->has_short_slice |= is_short;
    if (!entry->latest)
        entry->latest = hold;
}

/* Copies the entries that end after the part began, the latest first. The CPU may be overwriting the oldest. */
static size_t copy_holds(const struct sched_cpu *cpu, const struct wait_part *part, struct hold *ret)
{
    __u64 latest = __atomic_load_n(&cpu->latest_hold, __ATOMIC_ACQUIRE), later_ns = UINT64_MAX;
    size_t n = 0;

    for (size_t age = 0; age < HOLDS - 2; age++) {
        ret[n] = cpu->holds[(latest - age) % HOLDS];
        if (ret[n].until_ns <= part->from_ns || ret[n].until_ns > later_ns)
            break;
        later_ns = ret[n].until_ns;
        n += later_ns < part->to_ns + hold_length_ns(&ret[n]);
    }
    return n;
}

static struct holder longest_task(const struct holder_search *search, const struct wait_part *part)
{
    struct hold holds[HOLDS];
    size_t n = copy_holds(search->cpu, part, holds + 1) + 1;
    struct holder longest = {0};
    struct task_table table;

    holds[0] = search->current;
    for (table.mask = 1; table.mask + 1 < 2 * n;)
        table.mask = 2 * table.mask + 1;
    memset(table.entries, 0, (table.mask + 1) * sizeof(table.entries[0]));
    for (size_t i = 0; i < n; i++)
        if (search->ignored_pid == 0 || holds[i].task.pid != search->ignored_pid)
            table_add(&table, &holds[i], part);

    for (const struct tallied *entry = table.entries; entry <= table.entries + table.mask; entry++) {
        if (entry->ns <= longest.held_ns)
            continue;
        longest = entry->latest->task.tid != 0 ? (struct holder){HELD_BY_TASK, entry->ns, entry->latest->task}
                                               : (struct holder){HELD_BY_IDLE, entry->ns};
    }
    longest.held_ns = MIN(longest.held_ns, part->to_ns - part->from_ns);
    return longest;
}

struct holder holder_find(const struct holder_search *search, const struct wait_part *part, __u64 wait_ns)
{
    static const enum held_by by_taker[N_TAKERS] = {
        [TAKER_INTERRUPT] = HELD_BY_INTERRUPT, [TAKER_STEAL] = HELD_BY_STEAL};

    if (wait_part_ns(part) < wait_ns / PART_MIN_DIVISOR)
        return (struct holder){0};

    struct holder holder = longest_task(search, part);
    __u64 part_ns = wait_part_ns(part);
    bool task_hardly_ran = holder.held_ns < part_ns / 10;
    /*
     * Where many tasks share a CPU, even a little taken time exceeds each one's share. So it must also be a quarter
     * of the part.
     */
    for (size_t taker = 0; taker < N_TAKERS; taker++) {
        if (part->taken_ns[taker] > holder.held_ns && part->taken_ns[taker] > part_ns / 4) {
            holder.by = by_taker[taker];
            holder.held_ns = part->taken_ns[taker];
        }
    }
    if (holder.by == HELD_BY_INTERRUPT && task_hardly_ran)
        holder.task = (struct task_note){0};
    return holder;
}
