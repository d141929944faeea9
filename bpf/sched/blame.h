/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/*
 * Blame splits a span of a wait over the runs in the ring that it overlaps. Each piece is added to one cause in the
 * victim's row. A piece that a neighbor or a kernel thread caused is also added to the map "pairs", under its culprit.
 *
 * The work is bounded. The latest EXACT_RUNS runs are charged exactly. Whatever lies before them is cut into SAMPLES
 * equal parts, and each part goes to the culprit that ran at one instant within it. Those instants have a random phase,
 * so over many waits the shares come out right. If the exact runs would cover less than a quarter of the span, they add
 * little, and all of it is sampled.
 *
 * The errors of sampling cancel out quickly in a crowd, but not over the few long waits of a CPU that has few tasks.
 * There a span is charged exactly if the ring has all its runs, and they are not too many for its length.
 *
 * Times are on the task clock of the CPU on which the victim waited. The counters are those of the CPU that does the
 * work.
 */
#pragma once

#include "bpf/sched/ring.h"
#include "bpf/sched/slot.h"

#define EXACT_RUNS 16
#define SAMPLES 16

/* A CPU with more runnable tasks has a crowd. */
#define FEW_TASKS 16
/* Charging every run may cost one run for each 2^17 ns of the span, or about eight for each millisecond. */
#define RUN_ALLOWANCE_SHIFT 17

/* All CPUs share "pairs". To avoid its atomics, a CPU holds back up to this much time for each victim. */
#define PENDING_MAX_NS RING_STEP_NS

SHARED_ARRAY(pairs, struct pair_row); /* by victim; the tick empties it */

/* A table for thousands of slots would be too large. The tick empties one of these while the other is in use. */
struct {
    __uint(type, BPF_MAP_TYPE_HASH);
    __uint(max_entries, 1);
    __type(key, __u32);
    __type(value, __u64);
} far_pairs_0 SEC(".maps"), far_pairs_1 SEC(".maps");

/* Returns false if there is no room. */
__noinline int far_pair_add(__u32 key, __u64 ns)
{
    void *map = policy.far_map ? (void *)&far_pairs_1 : (void *)&far_pairs_0;
    __u64 *pair = bpf_map_lookup_elem(map, &key), first_ns = ns;

    if (!pair && bpf_map_update_elem(map, &key, &first_ns, BPF_NOEXIST) == 0)
        return true;
    if (!pair)
        pair = bpf_map_lookup_elem(map, &key);
    if (!pair) {
        ATOMIC_ADD(policy.unlisted_pairs, 1);
        return false;
    }
    ATOMIC_ADD(*pair, ns);
    return true;
}

static __always_inline void pair_add(__u32 victim, __u64 culprit, __u64 ns)
{
    __u64 column = culprit >= CULPRIT_FIRST_FAMILY ? SLOT_COLUMNS + culprit - CULPRIT_FIRST_FAMILY : culprit;

    if (config.n_slots > SLOT_COLUMNS && culprit >= SLOT_COLUMNS && culprit < CULPRIT_FIRST_FAMILY) {
        if (far_pair_add(victim << FAR_VICTIM_SHIFT | (__u32)culprit, ns))
            return;
        column = SLOT_UNKNOWN;
    }

    struct pair_row *blamed = array_at(&pairs, victim);
    OPAQUE(column);
    if (blamed && column < CULPRIT_COLUMNS)
        ATOMIC_ADD(blamed->ns[column], ns);
}

/* Returns whether the time also belongs in "pairs". */
static __always_inline bool charge_cause(struct slot_row *row, __u32 victim, __u64 culprit, __u64 ns)
{
    OPAQUE(culprit);
    if (UNLIKELY(culprit >= CULPRIT_FIRST_FAMILY)) {
        if (victim != SLOT_KERNEL) {
            row->times.cause_ns[CAUSE_KERNEL] += ns;
            return true;
        }
        culprit = SLOT_KERNEL;
    } else if (LIKELY(culprit != victim && culprit >= CAUSE_NEIGHBOR)) {
        row->times.cause_ns[CAUSE_NEIGHBOR] += ns;
        return true;
    }
    if (culprit == victim) /* two tasks in "other" may or may not share a cgroup */
        culprit = victim == SLOT_OTHER ? CAUSE_UNKNOWN : CAUSE_SELF;
    OPAQUE(culprit);
    if (culprit < N_CAUSES)
        row->times.cause_ns[culprit] += ns;
    return false;
}

/*
 * Charges time to a cause, and adds it to what the row holds back. Returns whether *culprit and *ns, which it may have
 * replaced with what was held back before, must now go to "pairs".
 */
static __always_inline bool charge_row(struct slot_row *row, __u32 victim, __u64 *culprit, __u64 *ns)
{
    if (!charge_cause(row, victim, *culprit, *ns))
        return false;
    if (*ns >= PENDING_MAX_NS)
        return true;

    __u64 pending = row->pending;
    if (LIKELY((__u16)pending == *culprit && pending < (PENDING_MAX_NS - *ns) << PENDING_SHIFT)) {
        row->pending = pending + (*ns << PENDING_SHIFT);
        return false;
    }
    row->pending = *ns << PENDING_SHIFT | *culprit;
    *culprit = (__u16)pending;
    *ns = pending >> PENDING_SHIFT;
    return true;
}

/* A copy out of line, for callers that seldom need it. */
static __noinline void pair_add_seldom(__u32 victim, __u64 culprit, __u64 ns)
{
    pair_add(victim, culprit, ns);
}

static __always_inline void charge_latest_run(const struct sched_cpu *cpu, struct slot_row *row, __u32 victim, __u64 ns)
{
    __u64 culprit = cpu->run_culprit;

    if (charge_row(row, victim, &culprit, &ns))
        pair_add_seldom(victim, culprit, ns);
}

__noinline int charge_sample(__u32 victim, __u32 culprit, __u64 ns)
{
    struct slot_row *row = slot_row(this_cpu(), victim);

    if (row && charge_cause(row, victim, culprit, ns))
        pair_add(victim, culprit, ns);
    return 0;
}

/* Charges `total_ns`, split in the proportions in which culprits held the CPU during the span. */
__noinline int blame_samples(__u32 cpu_number, __u32 victim, __u64 from_ns, __u64 to_ns, __u64 total_ns)
{
    __u64 part_ns = (to_ns - from_ns) / SAMPLES;
    __u64 phase = (from_ns + to_ns) * 0x9e3779b97f4a7c15 >> 48; /* the clock's nanoseconds are random enough */
    __u64 at_ns = from_ns + (part_ns * phase >> 16);
    const struct sched_cpu *cpu = array_at(&cpus, cpu_number);
    __u16 culprits[SAMPLES];

    if (!cpu)
        return 0;

    /* Find all the culprits first. Between atomic adds, their cache misses would not overlap. */
    if (part_ns > RING_STEP_NS && !ring_step_is_lost(cpu, at_ns)) {
#pragma nounroll
        for (__u64 i = 0; i < SAMPLES; i++, at_ns += part_ns)
            culprits[i] = (__u16)ring_culprit_near(cpu, at_ns);
    } else {
#pragma nounroll
        for (__u64 i = 0; i < SAMPLES; i++, at_ns += part_ns)
            culprits[i] = (__u16)ring_culprit_at(cpu_number, at_ns, (int)exceeds(part_ns, RING_STEP_NS));
    }

    struct slot_row *row = slot_row(this_cpu(), victim);
    struct pair_row *blamed = array_at(&pairs, victim);
    __u64 share_ns = total_ns / SAMPLES, ns = share_ns + total_ns % SAMPLES;
    if (!row || !blamed)
        return 0;
#pragma nounroll
    for (__u64 i = 0; i < SAMPLES; i++, ns = share_ns) {
        __u64 culprit = culprits[i];

        OPAQUE(culprit);
        if (culprit >= SLOT_COLUMNS || culprit < SLOT_FIRST_NAMED) {
            charge_sample(victim, (__u32)culprit, ns);
            continue;
        }

        /* Whether it is the victim itself cannot be predicted, so this does not branch on that. */
        __u64 neighbor_ns = ns * exceeds(culprit ^ victim, 0);
        row->times.cause_ns[CAUSE_NEIGHBOR] += neighbor_ns;
        row->times.cause_ns[CAUSE_SELF] += ns - neighbor_ns;
        ATOMIC_ADD(blamed->ns[culprit], neighbor_ns);
    }
    return 0;
}

/* Whether the EXACT_RUNS runs up to this one cover enough of a span to be charged exactly. */
static __always_inline bool exact_runs_help(const struct sched_cpu *cpu, __u32 run, __u64 from_ns, __u64 to_ns)
{
    __u64 since_ns = cpu->ring.since_ns[(run - EXACT_RUNS + 1) % RING_RUNS];

    return since_ns <= from_ns || to_ns - since_ns >= (to_ns - from_ns) / 4;
}

/*
 * Charges the end of a span exactly, and leaves the end of what remains in this CPU's unblamed_until_ns. Unless
 * `always` is set, it does so only if that helps.
 */
__noinline int blame_latest_runs(__u32 cpu_number, __u32 victim, __u64 from_ns, __u64 to_ns, int always)
{
    const struct sched_cpu *cpu = array_at(&cpus, cpu_number);
    struct sched_cpu *here = this_cpu();
    struct slot_row *row = slot_row(here, victim);

    if (!here)
        return 0;
    here->unblamed_until_ns = to_ns;
    if (!cpu || !row)
        return 0;

    __u32 age = to_ns > cpu->run_since_ns ? 0 : ring_age(cpu, to_ns - 1, false);
    __u32 run = cpu->run - age;
    if (age > RING_RUNS - EXACT_RUNS || !(always || exact_runs_help(cpu, run, from_ns, to_ns)))
        return 0;

#pragma nounroll
    for (int i = 0; i < EXACT_RUNS && to_ns > from_ns; i++, run--) {
        __u64 since_ns = cpu->ring.since_ns[run % RING_RUNS];
        __u64 culprit = cpu->ring.culprits[run % RING_RUNS];

        if (since_ns < from_ns)
            since_ns = from_ns;
        if (since_ns < to_ns) {
            __u64 ns = to_ns - since_ns;

            here->unblamed_until_ns = to_ns = since_ns;
            if (charge_row(row, victim, &culprit, &ns))
                pair_add(victim, culprit, ns);
        }
    }
    return 0;
}

/* Whether the ring has all the runs of a span, and they are few enough for its length. */
__noinline int every_run_is_affordable(__u32 cpu_number, __u64 from_ns, __u64 to_ns)
{
    const struct sched_cpu *cpu = array_at(&cpus, cpu_number);

    if (!cpu)
        return false;

    __u32 oldest = ring_age(cpu, from_ns, false);
    return oldest <= RING_RUNS - EXACT_RUNS &&
           oldest - ring_age(cpu, to_ns - 1, false) <= (to_ns - from_ns) >> RUN_ALLOWANCE_SHIFT;
}

/* For the CPU on which a task is queued. */
static __always_inline bool has_few_tasks(const struct task_struct *task)
{
    const struct rq *rq = task_rq(task);

    return rq && rq->nr_running <= FEW_TASKS;
}

/*
 * Splits `total_ns` as the span was split among culprits. The latest runs are exact only if it is the span's own
 * length. `ends_here` says that the span ends with this CPU's latest run, and `among_few` that its CPU has few tasks.
 */
static __always_inline void blame_span(const struct sched_cpu *here, __u32 victim, const struct wait_part *span,
                                       __u64 total_ns, bool ends_here, bool among_few)
{
    __u64 to_ns = span->to_ns;
    bool is_whole = total_ns == to_ns - span->from_ns;

    if (is_whole && total_ns >> RUN_ALLOWANCE_SHIFT > EXACT_RUNS && among_few &&
        every_run_is_affordable((__u32)span->cpu, span->from_ns, to_ns)) {
#pragma nounroll
        for (int i = 0; i < RING_RUNS / EXACT_RUNS && to_ns > span->from_ns; i++) {
            blame_latest_runs((__u32)span->cpu, victim, span->from_ns, to_ns, true);
            to_ns = here->unblamed_until_ns;
        }
        total_ns = to_ns - span->from_ns;
    } else if (is_whole && (!ends_here || exact_runs_help(here, here->run, span->from_ns, to_ns))) {
        blame_latest_runs((__u32)span->cpu, victim, span->from_ns, to_ns, false);
        to_ns = here->unblamed_until_ns;
        total_ns = to_ns - span->from_ns;
    }
    if (total_ns > 0)
        blame_samples((__u32)span->cpu, victim, span->from_ns, to_ns, total_ns);
}
