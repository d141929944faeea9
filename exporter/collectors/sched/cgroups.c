/* SPDX-License-Identifier: MIT */
#include "exporter/collectors/sched/cgroups.h"

#include "exporter/base/clock.h"
#include "exporter/base/log.h"
#include "exporter/base/util.h"
#include "exporter/loader/rows.h"

/*
 * Each slot's 32-bit buckets are added to its totals this often. To lose a count would take 130 million waits a
 * second.
 */
#define BUCKET_UPDATE_TICKS 32

enum {
    WAITS,
    CAUSES,
    CULPRITS,
    KERNEL_THREADS,
    THROTTLED,
    ONCPU,
    INTERRUPTED,
    BLOCKED,
    OLDEST,
    INFO,
    N_FAMILIES,
};

static const struct metric metrics[N_FAMILIES] = {
    [WAITS] = {METRIC_HISTOGRAM, "sched_cgroup_runqueue_wait_seconds", "Waits of a cgroup's threads."},
    [CAUSES] = {METRIC_COUNTER, "sched_cgroup_wait_cause_seconds_total",
                "Time in a cgroup's waits, by what held the CPU meanwhile."},
    [CULPRITS] = {METRIC_COUNTER, "sched_cgroup_wait_culprit_seconds_total",
                  "Time that a cgroup waited for its neighbors, by the one that ran."},
    [KERNEL_THREADS] = {METRIC_COUNTER, "sched_cgroup_wait_kernel_seconds_total",
                        "Time that a cgroup waited for kernel threads, by the family of the one that ran."},
    [THROTTLED] = {METRIC_COUNTER, "sched_cgroup_throttled_seconds_total",
                   "Time that a CPU quota held a cgroup's threads."},
    [ONCPU] = {METRIC_COUNTER, "sched_cgroup_oncpu_seconds_total", "Time that a cgroup's threads were on a CPU."},
    [INTERRUPTED] = {METRIC_COUNTER, "sched_cgroup_interrupted_seconds_total",
                     "The part of a cgroup's time on a CPU that went to interrupts or to the hypervisor."},
    [BLOCKED] = {METRIC_COUNTER, "sched_cgroup_blocked_seconds_total",
                 "Time that a cgroup's threads were off the CPU in I/O wait or state D."},
    [OLDEST] = {METRIC_GAUGE, "sched_cgroup_runqueue_oldest_wait_seconds",
                "Age of a cgroup's oldest wait that is still going on, while above 1 s."},
    [INFO] = {METRIC_GAUGE, "sched_cgroup_info", "Always 1. The labels say more about a cgroup."},
};

static const char *const cause_names[N_CAUSES] = {
    [CAUSE_UNKNOWN] = "unknown",     [CAUSE_IDLE] = "idle",   [CAUSE_KERNEL] = "kernel",
    [CAUSE_NEIGHBOR] = "neighbor",   [CAUSE_SELF] = "self",   [CAUSE_LOW_PRIORITY] = "low_priority",
    [CAUSE_INTERRUPT] = "interrupt", [CAUSE_STEAL] = "steal",
};
static const char *const taker_names[N_TAKERS] = {[TAKER_INTERRUPT] = "interrupt", [TAKER_STEAL] = "steal"};
static const char *const blocked_names[N_BLOCKED_STATES] = {
    [BLOCKED_IOWAIT] = "iowait", [BLOCKED_UNINTERRUPTIBLE] = "uninterruptible"};

static const struct histogram_layout layouts[] = {
    [BUCKETS_COARSE] = {0, SLOT_FLOOR_LOG2, SLOT_BUCKETS, .le_first_log2 = -13, .le_last_log2 = -1, .le_step = 3},
    [BUCKETS_FINE] = {0, SLOT_FLOOR_LOG2, SLOT_BUCKETS, .le_first_log2 = -20, .le_last_log2 = 5, .le_step = 1},
};

static struct slot_row *kernel_row(const struct cgroups *cgroups, size_t slot, size_t cpu)
{
    const struct object *object = &cgroups->collector->object;

    return rows_on_cpu(object, &((struct sched_cpu *)object->rows)->slots[slot], cpu);
}

static struct slot_row sum_rows(const struct cgroups *cgroups, size_t slot)
{
    struct slot_row sums = {0};

    for (size_t cpu = 0; cpu < cgroups->collector->object.n_cpus; cpu++) {
        const struct slot_row *row = kernel_row(cgroups, slot, cpu);

        for (size_t i = 0; i < ARRAY_SIZE(sums.time_words); i++)
            sums.time_words[i] += counter_read(&row->time_words[i]);
        for (size_t i = 0; i < SLOT_BUCKETS; i++)
            sums.buckets[i] += __atomic_load_n(&row->buckets[i], __ATOMIC_RELAXED);
    }
    return sums;
}

static void total_buckets(const struct slot_baseline *baseline, const struct slot_row *sums, uint64_t ret[SLOT_BUCKETS])
{
    for (size_t i = 0; i < SLOT_BUCKETS; i++)
        ret[i] = baseline->buckets[i] + (uint32_t)(sums->buckets[i] - baseline->sums.buckets[i]);
}

/* No program writes to a slot while it changes hands. */
void cgroups_reset_slot(struct cgroups *cgroups, unsigned slot)
{
    for (size_t cpu = 0; cpu < cgroups->collector->object.n_cpus; cpu++)
        kernel_row(cgroups, slot, cpu)->pending = 0;
    cgroups->baselines[slot] = (struct slot_baseline){.sums = sum_rows(cgroups, slot)};
    culprits_reset(&cgroups->culprits, slot);
}

int cgroups_prepare(struct cgroups *cgroups, struct collector *collector)
{
    if (collector->options->cgroup_max == 0)
        return 0;

    int r = cgroup_slots_open(&cgroups->slots, collector->options, &collector->health, &collector->error);
    if (r == -ENOENT) {
        log_warn("measuring without cgroups", "err", collector->error.text);
        return 0;
    }
    if (r < 0)
        return r;

    cgroups->collector = collector;
    cgroups->baselines = calloc(cgroups->slots.n_slots, sizeof(*cgroups->baselines));
    if (!cgroups->baselines || culprits_init(&cgroups->culprits, &cgroups->slots, &collector->health) < 0)
        return error_no_memory(&collector->error);
    return 0;
}

void cgroups_tick(struct cgroups *cgroups, uint64_t now_ns)
{
    for (size_t slot = cgroups->ticks++ % BUCKET_UPDATE_TICKS; slot < cgroups->slots.n_slots;
         slot += BUCKET_UPDATE_TICKS) {
        struct slot_baseline *baseline = &cgroups->baselines[slot];

        if (!cgroup_slots_identity(&cgroups->slots, slot))
            continue;

        struct slot_row sums = sum_rows(cgroups, slot);
        total_buckets(baseline, &sums, baseline->buckets);
        memcpy(baseline->sums.buckets, sums.buckets, sizeof(sums.buckets));
    }
    culprits_tick(&cgroups->culprits, now_ns);
}

void cgroups_follow(struct cgroups *cgroups, uint64_t now_ns)
{
    if (cgroups->collector)
        cgroup_slots_update(&cgroups->slots, now_ns);
}

void cgroups_free(struct cgroups *cgroups)
{
    culprits_free(&cgroups->culprits);
    cgroup_slots_close(&cgroups->slots);
    free(cgroups->baselines);
    *cgroups = (struct cgroups){0};
}

static const struct labels *add_fields(struct snapshot *snapshot, const struct labels *labels,
                                       const struct cgroup_identity *identity, size_t first, size_t end)
{
    for (size_t field = first; field < end; field++)
        labels = snapshot_label(snapshot, labels, cgroup_field_names[field], identity->fields[field]);
    return labels;
}

static void add_counters(const struct cgroups *cgroups, size_t slot, struct snapshot *snapshot,
                         struct family *const *families, const struct labels *labels)
{
    const struct slot_baseline *baseline = &cgroups->baselines[slot];
    struct slot_row sums = sum_rows(cgroups, slot);
    const struct slot_times *totals = &sums.times;
    struct histogram *waits =
        family_add_histogram(families[WAITS], labels, &layouts[cgroups->collector->options->cgroup_buckets]);

    if (!waits)
        return;
    total_buckets(baseline, &sums, waits->buckets);
    for (size_t i = 0; i < ARRAY_SIZE(sums.time_words); i++)
        sums.time_words[i] -= baseline->sums.time_words[i];
    for (size_t cause = 0; cause < N_CAUSES; cause++) {
        waits->sum_ns += totals->cause_ns[cause];
        family_add(families[CAUSES], snapshot_label(snapshot, labels, "cause", cause_names[cause]),
                   totals->cause_ns[cause]);
    }
    family_add(families[THROTTLED], labels, totals->throttled_ns);
    family_add(families[ONCPU], labels, totals->oncpu_ns);
    for (size_t taker = 0; taker < N_TAKERS; taker++)
        family_add(families[INTERRUPTED], snapshot_label(snapshot, labels, "by", taker_names[taker]),
                   totals->interrupted_ns[taker]);
    for (size_t state = 0; state < N_BLOCKED_STATES; state++)
        family_add(families[BLOCKED], snapshot_label(snapshot, labels, "state", blocked_names[state]),
                   totals->blocked_ns[state]);
}

static const struct labels *culprit_labels(struct snapshot *snapshot, const struct labels *victim, const char *name,
                                           const char *namespace)
{
    return snapshot_label(snapshot, snapshot_label(snapshot, victim, "culprit", name), "culprit_namespace", namespace);
}

static void add_culprits(const struct cgroups *cgroups, size_t slot, struct snapshot *snapshot, struct family *family,
                         const struct labels *victim)
{
    const struct ranking *ranking = culprits_of(&cgroups->culprits, slot, CULPRIT_CGROUP);

    for (size_t i = 0; i < ranking->n_named; i++) {
        const char *const *fields = cgroups->slots.slots[ranking->entries[i].key].identity->fields;

        family_add(family, culprit_labels(snapshot, victim, fields[FIELD_CGROUP], fields[FIELD_NAMESPACE]),
                   ranking->entries[i].total_ns);
    }
    family_add(family, culprit_labels(snapshot, victim, "rest", ""), ranking->rest_ns);
}

static void add_kernel_threads(const struct cgroups *cgroups, size_t slot, struct snapshot *snapshot,
                               struct family *family, const struct labels *victim)
{
    const struct ranking *ranking = culprits_of(&cgroups->culprits, slot, CULPRIT_FAMILY);

    for (const struct ranked *named = ranking->entries; named && named < ranking->entries + ranking->n_named; named++)
        family_add(family, snapshot_label(snapshot, victim, "thread", cgroups->culprits.family_names[named->key]),
                   named->total_ns);
    family_add(family, snapshot_label(snapshot, victim, "thread", "rest"), ranking->rest_ns);
}

void cgroups_collect(const struct cgroups *cgroups, const uint64_t *oldest_by_slot_ns, struct snapshot *snapshot)
{
    struct family *families[N_FAMILIES];

    for (size_t i = 0; i < N_FAMILIES; i++)
        families[i] = snapshot_family(snapshot, &metrics[i]);
    for (size_t slot = 0; slot < cgroups->slots.n_slots; slot++) {
        const struct cgroup_identity *identity = cgroup_slots_identity(&cgroups->slots, slot);

        if (!identity)
            continue;

        const struct labels *labels = add_fields(snapshot, NULL, identity, 0, FIELD_PATH);
        add_counters(cgroups, slot, snapshot, families, labels);
        add_culprits(cgroups, slot, snapshot, families[CULPRITS], labels);
        add_kernel_threads(cgroups, slot, snapshot, families[KERNEL_THREADS], labels);
        if (oldest_by_slot_ns[slot] > NS_PER_SECOND)
            family_add(families[OLDEST], labels, oldest_by_slot_ns[slot]);
        family_add(families[INFO], add_fields(snapshot, labels, identity, FIELD_PATH, N_FIELDS), 1);
    }
}
