/* SPDX-License-Identifier: MIT */
/*
 * A CPU lends its rows in turn, so the next to be taken back are always the oldest. That takes two steps. First they
 * are recalled, and the probes stop using them. Once the CPU has switched tasks again, no probe can still be writing
 * to them, so their counts move to the shared rows and they are free. A busy slot soon borrows another.
 */
#include "exporter/collectors/sched/slot_rows.h"

#include "exporter/base/clock.h"
#include "exporter/base/util.h"
#include "exporter/loader/rows.h"

/* Up to here, the default slots have a row on every CPU in 16 MiB. */
#define FIXED_ROWS_CPUS_MAX 128

#define RECALLED_AT_ONCE 4

int slot_rows_init(struct slot_rows *rows, const struct object *object, const struct kernel *kernel, size_t n_slots)
{
    *rows = (struct slot_rows){object, n_slots, kernel->n_cpus_online > FIXED_ROWS_CPUS_MAX && n_slots > LENT_ROWS};
    rows->recalled_ns = calloc(kernel->n_rows, sizeof(*rows->recalled_ns));
    return rows->recalled_ns ? 0 : -ENOMEM;
}

void slot_rows_free(struct slot_rows *rows)
{
    free(rows->recalled_ns);
}

size_t slot_rows_cpu_size(const struct slot_rows *rows)
{
    return rows->are_lent ? offsetof(struct sched_cpu, lent.places) + rows->n_slots
                          : offsetof(struct sched_cpu, slots) + rows->n_slots * sizeof(struct slot_row);
}

static struct sched_cpu *cpu_at(const struct slot_rows *rows, size_t cpu)
{
    return rows_on_cpu(rows->object, rows->object->rows, cpu);
}

static size_t place_of(const struct lent_rows *lent, size_t slot)
{
    return __atomic_load_n(&lent->places[slot], __ATOMIC_RELAXED);
}

/* A slot's row on a CPU, or NULL. The number after the last CPU's stands for the shared row. */
static struct slot_row *row_at(const struct slot_rows *rows, size_t slot, size_t cpu)
{
    if (cpu == rows->object->n_cpus)
        return rows->are_lent ? &rows->shared[slot] : NULL;
    if (!rows->are_lent)
        return &cpu_at(rows, cpu)->slots[slot];

    struct lent_rows *lent = &cpu_at(rows, cpu)->lent;
    size_t place = place_of(lent, slot) & ~PLACE_RECALLED;
    return place != 0 ? &lent->rows[place - 1] : NULL;
}

struct slot_row slot_rows_sum(const struct slot_rows *rows, size_t slot)
{
    struct slot_row sums = {0};

    for (size_t cpu = 0; cpu <= rows->object->n_cpus; cpu++) {
        const struct slot_row *row = row_at(rows, slot, cpu);

        if (!row)
            continue;
        for (size_t i = 0; i < ARRAY_SIZE(sums.time_words); i++)
            sums.time_words[i] += counter_read(&row->time_words[i]);
        for (size_t i = 0; i < SLOT_BUCKETS; i++)
            sums.buckets[i] += __atomic_load_n(&row->buckets[i], __ATOMIC_RELAXED);
        sums.slow_wakeups_us += __atomic_load_n(&row->slow_wakeups_us, __ATOMIC_RELAXED);
    }
    return sums;
}

uint64_t slot_rows_blamed_ns(const struct slot_rows *rows, size_t slot)
{
    uint64_t ns = 0;

    for (size_t cpu = 0; cpu <= rows->object->n_cpus; cpu++) {
        const struct slot_row *row = row_at(rows, slot, cpu);

        if (row)
            ns += counter_read(&row->times.cause_ns[CAUSE_NEIGHBOR]) + counter_read(&row->times.cause_ns[CAUSE_KERNEL]);
    }
    return ns;
}

void slot_rows_drop_pending(const struct slot_rows *rows, size_t slot)
{
    for (size_t cpu = 0; cpu < rows->object->n_cpus; cpu++) {
        struct slot_row *row = row_at(rows, slot, cpu);

        if (row)
            row->pending = 0;
    }
}

size_t slot_rows_of_cpu(const struct slot_rows *rows, size_t cpu, struct slot_row **ret)
{
    *ret = rows->are_lent ? cpu_at(rows, cpu)->lent.rows : cpu_at(rows, cpu)->slots;
    return rows->are_lent ? LENT_ROWS : rows->n_slots;
}

static void recall_oldest(struct lent_rows *lent, size_t n_slots)
{
    size_t oldest = lent->n_returned % LENT_ROWS + 1;

    _Static_assert(LENT_ROWS % RECALLED_AT_ONCE == 0, "those that are recalled together lie side by side");
    for (size_t slot = 0; slot < n_slots; slot++)
        if (place_of(lent, slot) - oldest < RECALLED_AT_ONCE)
            __atomic_fetch_or(&lent->places[slot], PLACE_RECALLED, __ATOMIC_SEQ_CST);
}

static void move_counts(struct slot_row *shared, struct slot_row *row)
{
    for (size_t i = 0; i < ARRAY_SIZE(row->time_words); i++)
        __atomic_fetch_add(&shared->time_words[i], row->time_words[i], __ATOMIC_RELAXED);
    for (size_t i = 0; i < SLOT_BUCKETS; i++)
        __atomic_fetch_add(&shared->buckets[i], row->buckets[i], __ATOMIC_RELAXED);
    __atomic_fetch_add(&shared->slow_wakeups_us, row->slow_wakeups_us, __ATOMIC_RELAXED);
    *row = (struct slot_row){0};
}

static void free_recalled(struct slot_rows *rows, size_t cpu, struct pairs *pairs, const struct cgroup_slots *slots)
{
    struct lent_rows *lent = &cpu_at(rows, cpu)->lent;

    for (size_t slot = 0; slot < rows->n_slots; slot++) {
        if (!(place_of(lent, slot) & PLACE_RECALLED))
            continue;

        struct slot_row *row = row_at(rows, slot, cpu);
        pairs_gather_pending(pairs, slots, slot, row->pending);
        move_counts(&rows->shared[slot], row);
        __atomic_store_n(&lent->places[slot], 0, __ATOMIC_RELAXED);
    }
    __atomic_store_n(&lent->n_returned, lent->n_returned + RECALLED_AT_ONCE, __ATOMIC_RELEASE);
}

void slot_rows_take_back(struct slot_rows *rows, struct pairs *pairs, const struct cgroup_slots *slots)
{
    for (size_t cpu = 0; rows->are_lent && cpu < rows->object->n_cpus; cpu++) {
        struct sched_cpu *at = cpu_at(rows, cpu);
        uint64_t *recalled_ns = &rows->recalled_ns[cpu];

        if (*recalled_ns == 0 && counter_read(&at->lent.n_lent) - at->lent.n_returned > LENT_ROWS - RECALLED_AT_ONCE) {
            recall_oldest(&at->lent, rows->n_slots);
            *recalled_ns = clock_now_ns();
        } else if (*recalled_ns != 0 && __atomic_load_n(&at->slice_since_ns, __ATOMIC_ACQUIRE) > *recalled_ns) {
            free_recalled(rows, cpu, pairs, slots);
            *recalled_ns = 0;
        }
    }
}

uint64_t slot_rows_count_shared_updates(const struct slot_rows *rows)
{
    return rows_sum(rows->object, &cpu_at(rows, 0)->lent.n_shared_updates);
}
