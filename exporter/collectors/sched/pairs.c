/* SPDX-License-Identifier: MIT */
#include "exporter/collectors/sched/pairs.h"

#include <bpf/bpf.h>
#include <sys/param.h>

#include "exporter/loader/rows.h"

#define BATCH 1024

/* Slots change hands, so time is put under names at once. */
static void add_blame(struct pairs *pairs, const struct cgroup_slots *slots, size_t victim, enum culprit_kind kind,
                      size_t culprit, uint64_t ns)
{
    const struct cgroup_name *of_victim = cgroup_slots_name(slots, victim);
    const struct cgroup_name *of_culprit = cgroup_slots_name(slots, culprit);
    struct blame blame = {.kind = kind, .key = (uint32_t)culprit, .ns = ns};

    if (!of_victim)
        return;
    blame.victim = of_victim->number;
    if (kind == CULPRIT_CGROUP)
        blame.key = of_culprit && lifetime_is_open(&of_culprit->life) ? of_culprit->number : NO_CULPRIT;
    buf_put(&pairs->blames, &blame, sizeof(blame));
}

static void gather_cell(struct pairs *pairs, const struct cgroup_slots *slots, size_t victim, size_t column)
{
    __u64 *cell = &pairs->table[victim * CULPRIT_COLUMNS + column];
    bool is_family = column >= SLOT_COLUMNS;

    if (counter_read(cell) != 0)
        add_blame(pairs, slots, victim, is_family ? CULPRIT_FAMILY : CULPRIT_CGROUP,
                  is_family ? column - SLOT_COLUMNS : column, __atomic_exchange_n(cell, 0, __ATOMIC_RELAXED));
}

void pairs_gather_victim(struct pairs *pairs, const struct cgroup_slots *slots, size_t victim)
{
    const __u64 *cells = &pairs->table[victim * CULPRIT_COLUMNS];

    /* Nearly all cells are empty, so they are tested four at a time. */
    _Static_assert(CULPRIT_COLUMNS % 4 == 0, "no cell is left over");
    for (size_t first = 0; first < CULPRIT_COLUMNS; first += 4) {
        if ((counter_read(&cells[first]) | counter_read(&cells[first + 1]) | counter_read(&cells[first + 2]) |
             counter_read(&cells[first + 3])) == 0)
            continue;
        for (size_t column = first; column < first + 4; column++)
            gather_cell(pairs, slots, victim, column);
    }
}

void pairs_gather_pending(struct pairs *pairs, const struct cgroup_slots *slots, size_t victim, uint64_t pending)
{
    size_t culprit = (uint16_t)pending;
    bool is_family = culprit >= CULPRIT_FIRST_FAMILY;

    pairs->may_repeat = true;
    if (pending >> PENDING_SHIFT != 0)
        add_blame(pairs, slots, victim, is_family ? CULPRIT_FAMILY : CULPRIT_CGROUP,
                  is_family ? culprit - CULPRIT_FIRST_FAMILY : culprit, pending >> PENDING_SHIFT);
}

void pairs_gather_culprit(struct pairs *pairs, const struct cgroup_slots *slots, size_t culprit)
{
    for (size_t victim = 0; culprit < SLOT_COLUMNS && victim < slots->n_slots; victim++)
        gather_cell(pairs, slots, victim, culprit);
}

/* The probes write to one of two maps. The other has been left alone since the last call, so nothing races with this.
 */
void pairs_gather_far(struct pairs *pairs, const struct cgroup_slots *slots)
{
    volatile struct sched_policy *policy = slots->tree.policy;
    __u32 keys[BATCH], position, *from = NULL, unused = !policy->far_map;
    __u64 values[BATCH];

    if (slots->n_slots <= SLOT_COLUMNS)
        return;
    pairs->may_repeat = true;
    for (int r = 0; r == 0; from = &position) {
        __u32 n = BATCH;

        r = bpf_map_lookup_and_delete_batch(pairs->far_fds[unused], from, &position, keys, values, &n, NULL);
        for (size_t i = 0; (r == 0 || r == -ENOENT) && i < n; i++)
            add_blame(pairs, slots, keys[i] >> FAR_VICTIM_SHIFT, CULPRIT_CGROUP, (uint16_t)keys[i], values[i]);
    }
    policy->far_map = unused;
}
