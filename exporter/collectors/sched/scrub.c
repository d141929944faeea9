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
    for (size_t victim = 0; victim < marked->n_slots; victim++) {
        __u64 *pending = &cpu->slots[victim].pending, seen = counter_read(pending);

        if (is_marked(marked, (__u16)seen))
            __atomic_compare_exchange_n(pending, &seen, seen >> PENDING_SHIFT << PENDING_SHIFT | SLOT_OTHER, false,
                                        __ATOMIC_RELAXED, __ATOMIC_RELAXED);
    }
}

void scrub_slots(const struct object *object, const bool *by_slot, size_t n_slots)
{
    for (size_t cpu = 0; cpu < object->n_cpus; cpu++)
        scrub_row(&(struct marked){by_slot, n_slots}, rows_on_cpu(object, object->rows, cpu));
}
