/* SPDX-License-Identifier: MIT */
#include "exporter/collectors/sched/cgroup_metrics.h"

#include "exporter/base/clock.h"
#include "exporter/base/util.h"

/*
 * One real-time task can stall every cgroup on a node. A scrape that passed its sample_limit would then fail when it is
 * needed most, and a few of those series are enough to raise an alert. Oldest waits also get what culprits leave over.
 */
#define REALTIME_SERIES_MAX 16
#define OLDEST_SERIES_MIN 16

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
    REALTIME,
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
                "Age of a cgroup's oldest wait that is still going on, while above 1 s.", .is_from_tick = true},
    [REALTIME] = {METRIC_GAUGE, "sched_cgroup_realtime_wait_seconds",
                  "A cgroup's longest wait of the last minute behind a neighbor's real-time task, while above 10 ms.",
                  .is_from_tick = true},
    [INFO] = {METRIC_GAUGE, "sched_cgroup_info", "Always 1. The labels say more about a cgroup."},
};

static const char *const taker_names[N_TAKERS] = {[TAKER_INTERRUPT] = "interrupt", [TAKER_STEAL] = "steal"};
static const char *const blocked_names[N_BLOCKED_STATES] = {
    [BLOCKED_IOWAIT] = "iowait", [BLOCKED_UNINTERRUPTIBLE] = "uninterruptible"};

static const struct histogram_layout layouts[] = {
    [BUCKETS_COARSE] = {0, SLOT_FLOOR_LOG2, SLOT_BUCKETS, .le_first_log2 = -13, .le_last_log2 = -1, .le_step = 3},
    [BUCKETS_FINE] = {0, SLOT_FLOOR_LOG2, SLOT_BUCKETS, .le_first_log2 = -20, .le_last_log2 = 5, .le_step = 1},
};

/* The labels that most names have alike. They are rendered once for each snapshot. */
struct common_labels {
    const struct labels *causes[N_CAUSES], *takers[N_TAKERS], *states[N_BLOCKED_STATES], *empty_fields[N_FIELDS];
    const struct labels *rest_of_threads, *rest_of_culprits, *no_culprit_namespace, *no_alias;
};

/* One name's part of a snapshot. */
struct victim {
    const struct cgroups *cgroups;
    const struct cgroup_name *name;
    enum showing showing;
    struct snapshot *snapshot;
    struct family *const *families;
    const struct common_labels *common;
    const struct labels *labels;
};

static struct common_labels render_common_labels(struct snapshot *snapshot)
{
    struct common_labels common = {
        .rest_of_threads = snapshot_label(snapshot, NULL, "thread", "rest"),
        .rest_of_culprits = snapshot_label(snapshot, NULL, "culprit", "rest"),
        .no_culprit_namespace = snapshot_label(snapshot, NULL, "culprit_namespace", ""),
        .no_alias = snapshot_label(snapshot, NULL, "alias", ""),
    };

    for (size_t cause = 0; cause < N_CAUSES; cause++)
        common.causes[cause] = snapshot_label(snapshot, NULL, "cause", activity_cause_names[cause]);
    for (size_t taker = 0; taker < N_TAKERS; taker++)
        common.takers[taker] = snapshot_label(snapshot, NULL, "by", taker_names[taker]);
    for (size_t state = 0; state < N_BLOCKED_STATES; state++)
        common.states[state] = snapshot_label(snapshot, NULL, "state", blocked_names[state]);
    for (size_t field = 0; field < N_FIELDS; field++)
        common.empty_fields[field] = snapshot_label(snapshot, NULL, cgroup_field_names[field], "");
    return common;
}

/* Adds a label whose value is often empty. `empty` is the label with that value. */
static const struct labels *add_label(struct snapshot *snapshot, const struct labels *labels,
                                      const struct labels *empty, const char *value)
{
    return *value && empty ? snapshot_label(snapshot, labels, empty->name, value)
                           : snapshot_label_like(snapshot, labels, empty);
}

static const struct labels *add_fields(const struct victim *victim, size_t first, size_t end)
{
    const struct labels *labels = victim->labels;

    for (size_t field = first; field < end; field++)
        labels = add_label(victim->snapshot, labels, victim->common->empty_fields[field],
                           victim->name->identity->fields[field]);
    return labels;
}

static void add_counters(const struct victim *victim)
{
    struct snapshot *snapshot = victim->snapshot;
    struct family *const *families = victim->families;
    const struct labels *labels = victim->labels;
    struct cgroup_counters counters = {0};
    const struct cgroup_times *totals = &counters.times;
    struct histogram *waits =
        family_add_histogram(families[WAITS], labels, &layouts[victim->cgroups->collector->options->cgroup_buckets]);

    if (!waits)
        return;
    if (victim->showing == SHOW_CURRENT)
        counters = cgroups_read(victim->cgroups, victim->name);
    else if (victim->showing == SHOW_RESUMED)
        counters = victim->name->totals->resumed->counters;
    memcpy(waits->buckets, counters.buckets, sizeof(counters.buckets));
    for (size_t cause = 0; cause < N_CAUSES; cause++) {
        waits->sum_ns += totals->cause_ns[cause];
        family_add(families[CAUSES], snapshot_label_like(snapshot, labels, victim->common->causes[cause]),
                   totals->cause_ns[cause]);
    }
    family_add(families[THROTTLED], labels, totals->throttled_ns);
    family_add(families[ONCPU], labels, totals->oncpu_ns);
    for (size_t taker = 0; taker < N_TAKERS; taker++)
        family_add(families[INTERRUPTED], snapshot_label_like(snapshot, labels, victim->common->takers[taker]),
                   totals->interrupted_ns[taker]);
    for (size_t state = 0; state < N_BLOCKED_STATES; state++)
        family_add(families[BLOCKED], snapshot_label_like(snapshot, labels, victim->common->states[state]),
                   totals->blocked_ns[state]);
}

static const struct labels *culprit_labels(const struct victim *victim, const char *name, const char *namespace)
{
    const struct labels *labels = snapshot_label(victim->snapshot, victim->labels, "culprit", name);

    return add_label(victim->snapshot, labels, victim->common->no_culprit_namespace, namespace);
}

static void add_rest(const struct victim *victim, enum culprit_kind kind, wide_t ns)
{
    const struct common_labels *common = victim->common;
    struct snapshot *snapshot = victim->snapshot;

    if (kind == CULPRIT_FAMILY) {
        family_add(victim->families[KERNEL_THREADS],
                   snapshot_label_like(snapshot, victim->labels, common->rest_of_threads), ns);
        return;
    }

    const struct labels *labels = snapshot_label_like(snapshot, victim->labels, common->rest_of_culprits);
    family_add(victim->families[CULPRITS], snapshot_label_like(snapshot, labels, common->no_culprit_namespace), ns);
}

/* Returns whether there is one. */
static bool add_realtime_wait(const struct victim *victim, const struct evidence *evidence, uint64_t now_ns)
{
    const struct realtime_wait *wait = evidence_realtime_wait(evidence, victim->name->slot, now_ns);
    const struct cgroup_name *culprit = wait ? cgroup_slots_name(&victim->cgroups->slots, wait->culprit) : NULL;

    if (!culprit)
        return false;

    const char *const *fields = culprit->identity->fields;
    family_add(victim->families[REALTIME], culprit_labels(victim, fields[FIELD_CGROUP], fields[FIELD_NAMESPACE]),
               wait->wait_ns);
    return true;
}

static void add_culprits(const struct victim *victim, enum culprit_kind kind)
{
    static const struct name_totals none;
    const struct name_totals *totals = victim->name->totals ?: &none;
    const struct ranking *ranking = &totals->culprits[kind];

    for (size_t i = 0; i < ranking->n_entries; i++) {
        const struct ranked *entry = &ranking->entries[i];
        wide_t ns;

        if (!ranked_show(entry, &victim->snapshot->viewer, &ns))
            continue;
        if (kind == CULPRIT_FAMILY) {
            const char *family = victim->cgroups->culprits.family_names[entry->key];

            family_add(victim->families[KERNEL_THREADS],
                       snapshot_label(victim->snapshot, victim->labels, "thread", family), ns);
            continue;
        }

        const char *const *fields = victim->cgroups->slots.names.by_number[entry->key]->identity->fields;
        family_add(victim->families[CULPRITS], culprit_labels(victim, fields[FIELD_CGROUP], fields[FIELD_NAMESPACE]),
                   ns);
    }
    add_rest(victim, kind,
             showing_value(victim->showing, totals->resumed ? totals->resumed->rest_ns[kind] : 0, ranking->rest_ns));
}

static void add_info(const struct victim *victim)
{
    const struct cgroup_identity *identity = victim->name->identity;
    const char *alias =
        aliases_find(&victim->cgroups->aliases, identity->fields[FIELD_PATH], identity->fields[FIELD_CONTAINER_ID]);
    const struct labels *labels = add_fields(victim, FIELD_PATH, N_FIELDS);

    labels = snapshot_label(victim->snapshot, labels, "command", victim->name->command);
    family_add(victim->families[INFO], add_label(victim->snapshot, labels, victim->common->no_alias, alias), 1);
}

/* The age that a slot's oldest wait must pass to get a series. */
static uint64_t least_oldest_ns(const struct cgroups *cgroups, const struct stalls *stalls)
{
    size_t room = OLDEST_SERIES_MIN + cgroups->culprits.n_spare_series;
    AUTO_BUF ages = {0};

    for (size_t slot = 0; slot < cgroups->slots.n_slots; slot++)
        if (stalls->oldest_by_slot_ns[slot] > NS_PER_SECOND)
            buf_put(&ages, &stalls->oldest_by_slot_ns[slot], sizeof(uint64_t));

    size_t n = ages.len / sizeof(uint64_t);
    if (n <= room)
        return NS_PER_SECOND;
    qsort(ages.data, n, sizeof(uint64_t), compare_u64);
    return ((const uint64_t *)ages.data)[n - room - 1];
}

void cgroup_metrics_collect(const struct cgroups *cgroups, const struct stalls *stalls, struct snapshot *snapshot)
{
    const struct common_labels common = render_common_labels(snapshot);
    struct family *families[N_FAMILIES];
    uint64_t now_ns = clock_now_ns(), least_ns = least_oldest_ns(cgroups, stalls);
    size_t n_realtime = 0;

    for (size_t i = 0; i < N_FAMILIES; i++)
        families[i] = snapshot_family(snapshot, &metrics[i]);
    FOR_EACH_NAME (name, &cgroups->slots.names) {
        struct victim victim = {cgroups,  name,     lifetime_showing(&name->life, &snapshot->viewer),
                                snapshot, families, &common};

        /* Its series begin at the next update, but someone who has just run a command wants to see it now. */
        if (!snapshot->viewer.is_scraper && cgroup_slots_has_just_run(&cgroups->slots, name))
            victim.showing = SHOW_CURRENT;
        if (victim.showing == SHOW_NOTHING)
            continue;
        victim.labels = add_fields(&victim, 0, FIELD_PATH);
        add_counters(&victim);
        add_culprits(&victim, CULPRIT_CGROUP);
        add_culprits(&victim, CULPRIT_FAMILY);
        if (lifetime_is_open(&name->life) && stalls->oldest_by_slot_ns[name->slot] > least_ns)
            family_add(families[OLDEST], victim.labels, stalls->oldest_by_slot_ns[name->slot]);
        if (n_realtime < REALTIME_SERIES_MAX)
            n_realtime += add_realtime_wait(&victim, &stalls->evidence, now_ns);
        if (!name->awaits_command || !snapshot->viewer.is_scraper)
            add_info(&victim);
    }
}
