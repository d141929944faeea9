/* SPDX-License-Identifier: MIT */
#include <sys/param.h>

#include "exporter/collectors/sched/cgroup_metrics.h"
#include "tests/unit/unit.h"

#define N_CPUS 2
#define N_SLOTS SLOT_FIRST_NAMED
#define BUCKET 3
#define ROW_SIZE roundup(offsetof(struct sched_cpu, slots) + N_SLOTS * sizeof(struct slot_row), ROW_ALIGNMENT)

static uint64_t scraped_count(const struct cgroups *cgroups)
{
    static uint64_t oldest_ns[N_SLOTS];
    static struct realtime_wait realtime[N_SLOTS];
    AUTO_SNAPSHOT snapshot = {0};

    cgroup_metrics_collect(
        cgroups, &(struct stalls){.oldest_by_slot_ns = oldest_ns, .evidence.realtime_by_slot = realtime}, &snapshot);
    assert_string_equal(snapshot.first->metric->name, "sched_cgroup_runqueue_wait_seconds");
    return snapshot.first->first->histogram->buckets[BUCKET];
}

TEST(a_bucket_keeps_counting_when_the_kernels_32_bits_wrap)
{
    static __u64 rows[N_CPUS * ROW_SIZE / sizeof(__u64)] ROW_ALIGNED, pairs[N_SLOTS * CULPRIT_COLUMNS];
    static struct options options;
    static struct collector collector = {.options = &options,
                                         .object = {.n_cpus = N_CPUS, .rows = rows, .row_size = ROW_SIZE}};
    struct cgroup_slot slots[N_SLOTS] = {0};
    struct sched_policy policy = {0};
    struct table_status names = {0};
    struct slot_row baselines[N_SLOTS] = {0};
    struct cgroups cgroups = {
        .collector = &collector,
        .slots = {.tree.policy = &policy, .n_slots = N_SLOTS, .slots = slots, .name_table = &names},
        .rows = {&collector.object, N_SLOTS},
        .culprits.pairs.table = pairs,
        .baselines = baselines,
    };
    const uint32_t waits_per_tick = 50000000;
    __u32 *counters[N_CPUS];

    culprits_init(&cgroups.culprits, &cgroups.slots, &collector.health);
    assert_int_equal(cgroup_names_init(&cgroups.slots.names, N_SLOTS), 0);
    struct cgroup_name *other =
        cgroup_names_get(&cgroups.slots.names, cgroup_identity_new((const char *[N_FIELDS]){"other"}), 0);
    other->slot = SLOT_OTHER;
    slots[SLOT_OTHER].name = other;
    for (size_t cpu = 0; cpu < N_CPUS; cpu++) {
        struct slot_row *first = (void *)((char *)rows + cpu * ROW_SIZE + offsetof(struct sched_cpu, slots));

        counters[cpu] = &first[SLOT_OTHER].buckets[BUCKET];
        *counters[cpu] = UINT32_MAX - 5;
    }
    cgroups_take_slot(&cgroups, SLOT_OTHER);
    assert_int_equal(cgroups_open_name(other), 0);
    lifetime_begin(&other->life, 1);
    assert_int_equal(scraped_count(&cgroups), 0);

    for (uint64_t tick = 1; tick <= 300; tick++) {
        for (size_t cpu = 0; cpu < N_CPUS; cpu++)
            *counters[cpu] += waits_per_tick;
        assert_int_equal(scraped_count(&cgroups), tick * N_CPUS * waits_per_tick);
        cgroups_tick(&cgroups, tick);
    }
    cgroups_forget_name(&cgroups, other);
    culprits_free(&cgroups.culprits);
    cgroup_names_free(&cgroups.slots.names);
}

RUN_TESTS(CASE(a_bucket_keeps_counting_when_the_kernels_32_bits_wrap))
