/* SPDX-License-Identifier: MIT */
/* The probes go on writing meanwhile, so a value is replaced only if it has not changed since it was read. */
#include "exporter/collectors/sched/scrub.h"

#include "bpf/abi/sched.h"
#include "exporter/loader/rows.h"

struct marked {
    const bool *by_slot;
    size_t n_slots;
};

static bool is_marked(const struct marked *marked, __u16 slot)
{
    return slot < marked->n_slots && marked->by_slot[slot];
}

/* NOLINTNEXTLINE(readability-non-const-parameter): the builtin writes to it */
static void scrub(const struct marked *marked, __u16 *slot)
{
    __u16 seen = __atomic_load_n(slot, __ATOMIC_RELAXED);

    if (is_marked(marked, seen))
        __atomic_compare_exchange_n(slot, &seen, SLOT_OTHER, false, __ATOMIC_RELAXED, __ATOMIC_RELAXED);
}

static void scrub_row(const struct marked *marked, struct sched_cpu *cpu)
{
    __u32 running = __atomic_load_n(&cpu->run_culprit, __ATOMIC_RELAXED);

    /* A task that has had the CPU all this time has not looked up its cgroup again. */
    if (is_marked(marked, (__u16)running))
        __atomic_compare_exchange_n(&cpu->run_culprit, &running, SLOT_OTHER, false, __ATOMIC_RELAXED, __ATOMIC_RELAXED);
    for (size_t i = 0; i < RING_RUNS; i++)
        scrub(marked, &cpu->ring.culprits[i]);
    for (size_t i = 0; i < RING_STEPS; i++)
        scrub(marked, &cpu->ring.steps[i]);
    for (size_t i = 0; i < HOLDS; i++)
        scrub(marked, &cpu->holds[i].task.slot);
}

static void scrub_pending(const struct marked *marked, const struct slot_rows *rows, size_t cpu)
{
    struct slot_row *first;
    size_t n = slot_rows_of_cpu(rows, cpu, &first);

    for (size_t i = 0; i < n; i++) {
        __u64 *pending = &first[i].pending, seen = counter_read(pending);

        if (is_marked(marked, (__u16)seen))
            __atomic_compare_exchange_n(pending, &seen, seen >> PENDING_SHIFT << PENDING_SHIFT | SLOT_OTHER, false,
                                        __ATOMIC_RELAXED, __ATOMIC_RELAXED);
    }
}

void scrub_slots(const struct slot_rows *rows, const bool *by_slot)
{
    const struct marked marked = {by_slot, rows->n_slots};

    for (size_t cpu = 0; cpu < rows->object->n_cpus; cpu++) {
        scrub_row(&marked, rows_on_cpu(rows->object, rows->object->rows, cpu));
        scrub_pending(&marked, rows, cpu);
    }
}
