/* SPDX-License-Identifier: MIT */
/* The sched collector: loads bpf/sched.bpf.c and serves its host-wide metrics. The rest is in sched/. */
#include "bpf/abi/sched.h"

#include <sys/param.h>

#include "bpf/sched.skel.h"
#include "exporter/base/clock.h"
#include "exporter/collectors/sched/busy_threads.h"
#include "exporter/collectors/sched/by_task.h"
#include "exporter/collectors/sched/cgroup_activity.h"
#include "exporter/collectors/sched/cgroup_metrics.h"
#include "exporter/collectors/sched/features.h"
#include "exporter/collectors/sched/scrub.h"
#include "exporter/collectors/sched/stalls.h"
#include "exporter/loader/collector.h"
#include "exporter/loader/off_state.h"
#include "exporter/loader/rows.h"
#include "exporter/loader/thread_sweep.h"

static const struct metric waits = {METRIC_HISTOGRAM, "sched_runqueue_wait_seconds",
                                    "Time from runnable to running, less any that a CPU quota held the task."};
static const struct metric throttled = {METRIC_HISTOGRAM, "sched_throttled_seconds",
                                        "Times that a CPU quota held a task."};
static const struct metric oldest_wait = {METRIC_GAUGE, "sched_runqueue_oldest_wait_seconds",
                                          "Age of the oldest wait that is still going on, low priority left out.",
                                          .is_from_tick = true};
static const struct metric oncpu = {METRIC_HISTOGRAM, "sched_oncpu_seconds", "Slices on a CPU, by how they ended."};
static const struct metric offcpu = {
    METRIC_HISTOGRAM, "sched_offcpu_seconds",
    "Time from switch-out to switch-in, the wait included, by the state at switch-out."};
static const struct metric switches = {METRIC_COUNTER, "sched_context_switches_total",
                                       "Context switches, those from and to idle included."};
static const struct metric cpu_wait = {METRIC_COUNTER, "sched_cpu_runqueue_wait_seconds_total",
                                       "Time in waits, by the CPU that ended them."};
static const struct metric longest_wait = {METRIC_GAUGE, "sched_runqueue_longest_wait_seconds",
                                           "The longest wait that ended in the last one to two minutes, low priority "
                                           "left out."};
static const struct metric shared_updates = {
    METRIC_COUNTER, "sched_exporter_shared_row_updates_total",
    "Times that a CPU had no counters of its own for a cgroup, and used the slower shared ones."};

static const char *const kind_names[N_WAIT_KINDS] = {[WAIT_WAKEUP] = "wakeup", [WAIT_PREEMPTED] = "preempted"};
static const char *const end_names[N_SLICE_ENDS] = {[END_BLOCKED] = "blocked", [END_PREEMPTED] = "preempted"};
static const char *const priority_names[N_PRIORITIES] = {
    [PRIORITY_REALTIME] = "realtime",
    [PRIORITY_NORMAL] = "normal",
    [PRIORITY_LOW] = "low",
};

/* The room in each map of far pairs, which takes half a second's blame. */
#define FAR_PAIRS_PER_SLOT 8

struct sched {
    struct thread_sweep threads;
    struct table_status *thread_table;
    struct feature *steal_time;
    struct cgroups cgroups;
    struct stalls stalls;
    struct cgroup_activity activity;
    struct busy_threads busy_threads;
    struct table_status *history_table;
};

_Static_assert(CGROUP_NAMES_MAX <= NAMES_MAX, "each name has a slot in a row");

static int load(struct collector *collector, const struct kernel *kernel)
{
    const struct options *options = collector->options;
    struct sched *sched = collector->state;
    struct cgroup_slots *slots = &sched->cgroups.slots;
    struct slot_rows *rows = &sched->cgroups.rows;
    uint32_t n_slots = (uint32_t)slots->n_slots;
    uint32_t n_threads = thread_table_size(options->max_threads ?: MIN(MAX(kernel->n_cpus_online, 32), 128) * 1024ULL);
    uint32_t n_far_pairs = n_slots > SLOT_COLUMNS ? FAR_PAIRS_PER_SLOT * n_slots : 0;
    bool wants_sites = resource_is_wanted(collector, RESOURCE_BLOCK_SITES);
    bool by_task = options->report_by != REPORT_BY_CGROUP;
    struct sched_bpf *bpf = OBJECT_OPEN(&collector->object, sched_bpf, kernel, &collector->error);

    if (!bpf)
        return -EINVAL;
    bpf->rodata_config->config = (struct sched_config){
        .top_cgroup_id = n_slots ? hierarchy_cgroup_id(&slots->tree.hierarchy, "/") : 0,
        .site_min_ns = wants_sites ? options->stacks_min_block_ns : MEASURING_OFF,
        .filter = collector->filter->config,
        .thread_mask = n_threads - 1,
        .n_slots = n_slots,
        .n_fixed_rows = rows->are_lent ? 0 : n_slots,
        .lends_rows = rows->are_lent,
        .switch_has_state = kernel_switch_has_state(kernel),
        .queues_are_per_cpu = kernel_pointer_depth(kernel, "task_group", "cfs_rq") == 1,
        .cgroup_v1 = slots->tree.hierarchy.v1,
        .has_short_path = !collector->filter->config.any && !by_task,
        .count_by_task = by_task,
        .task_is_process = options->report_by == REPORT_BY_PID,
        .task_is_name = options->report_by == REPORT_BY_COMM,
    };
    sched->steal_time = features_configure(collector, bpf, kernel);

    const struct map_spec maps[] = {
        {bpf->maps.interrupts, kernel->n_rows, .shared_fd = resource_fd(collector, RESOURCE_INTERRUPT_TIME)},
        {bpf->maps.stalls, stalls_count_slots(slots), &sched->stalls.records},
        {bpf->maps.threads, n_threads, &sched->threads.entries},
        {bpf->maps.shared_rows, rows->are_lent ? n_slots : 0, &rows->shared},
        {bpf->maps.pairs, n_slots, &sched->cgroups.culprits.pairs.table},
        {bpf->maps.far_pairs_0, n_far_pairs},
        {bpf->maps.far_pairs_1, n_far_pairs},
        {bpf->maps.cgroup_slots, n_slots ? (uint32_t)slots->tree.table->capacity : 0},
        {bpf->maps.has_run, (uint32_t)slots->names.capacity, &slots->has_run},
        {bpf->maps.by_task, by_task ? BY_TASK_MAX : 0},
        {bpf->maps.sites, wants_sites ? SITES_MAX : 0},
        {bpf->maps.filter, .shared_fd = &collector->filter->map_fd},
        {0},
    };
    const struct object_spec spec = {
        .row_size = slot_rows_cpu_size(rows),
        .drop_reasons = 1 << DROP_CLOCK_BACKWARDS | 1 << DROP_THREAD_TABLE_FULL | 1 << DROP_UNPAIRED |
                        by_task << DROP_REPORT_TABLE_FULL,
        .maps = maps,
    };
    sched->threads = (struct thread_sweep){NULL, n_threads, sizeof(struct thread), offsetof(struct thread, displaced)};
    sched->thread_table = health_add_table(&collector->health, "threads", n_threads);

    int r = object_start(&collector->object, kernel, &spec, &collector->health, &collector->error);
    if (r < 0 && n_slots > 0 && !wants_sites && options->filter_cgroups.n == 0 && kernel_is_locked_down(kernel))
        return error_set(&collector->error, r,
                         "kernel lockdown is set to confidentiality, which hides the tasks' cgroups; "
                         "run with --cgroup.max=0 to do without causes and culprits, or boot with lockdown=integrity");
    return r;
}

static void take_slot(void *context, unsigned slot)
{
    struct sched *sched = context;

    cgroups_take_slot(&sched->cgroups, slot);
}

static int open_name(void *context, struct cgroup_name *name)
{
    return cgroups_open_name(name);
}

static void close_slot(void *context, unsigned slot, uint64_t now_ns)
{
    struct sched *sched = context;

    cgroups_close_slot(&sched->cgroups, slot, now_ns);
    stalls_forget_slot(&sched->stalls, slot);
}

static void forget_name(void *context, struct cgroup_name *name)
{
    cgroups_forget_name(&((struct sched *)context)->cgroups, name);
}

static void scrub(void *context, const bool *by_slot)
{
    struct sched *sched = context;
    const struct cgroup_slots *slots = &sched->cgroups.slots;

    scrub_slots(&sched->cgroups.rows, by_slot);
    /* A wait that has ended since a slot was closed may have had it as its holder. */
    for (unsigned slot = 0; slot < slots->n_slots; slot++)
        if (by_slot[slot] && !cgroup_slots_name(slots, slot))
            stalls_forget_slot(&sched->stalls, slot);
}

static uint64_t demand_ns(void *context, unsigned slot)
{
    return cgroups_demand_ns(&((struct sched *)context)->cgroups, slot);
}

static const struct slot_operations slot_operations = {take_slot, open_name, close_slot, forget_name, scrub, demand_ns};

static int start(struct collector *collector, const struct kernel *kernel)
{
    struct sched *sched = collector->state;
    int r = cgroups_prepare(&sched->cgroups, collector, kernel);

    if (r == 0)
        r = load(collector, kernel);
    if (r < 0)
        return r;

    const struct sched_bpf *bpf = collector->object.bpf;
    struct cgroup_slots *slots = &sched->cgroups.slots;
    r = stalls_start(&sched->stalls, collector, kernel, slots, &sched->threads, bpf_link__fd(bpf->links.sched_sight));
    if (r < 0)
        return r;
    if (cgroup_activity_open(&sched->activity, collector->history, &sched->cgroups, &sched->stalls) < 0 ||
        busy_threads_open(&sched->busy_threads, collector->history, slots, &sched->stalls.runqueues) < 0)
        return error_no_memory(&collector->error);
    sched->history_table = health_add_table(&collector->health, "history_bytes", collector->history->bytes_max);
    resource_provide(collector, RESOURCE_BLOCK_SITES, bpf_map__fd(bpf->maps.sites));
    resource_provide(collector, RESOURCE_INTERRUPT_TIME, bpf_map__fd(bpf->maps.interrupts));
    sched->cgroups.culprits.families_fd = bpf_map__fd(bpf->maps.families);
    sched->cgroups.culprits.pairs.far_fds[0] = bpf_map__fd(bpf->maps.far_pairs_0);
    sched->cgroups.culprits.pairs.far_fds[1] = bpf_map__fd(bpf->maps.far_pairs_1);
    slots->tree.map_fd = bpf_map__fd(bpf->maps.cgroup_slots);
    slots->tree.policy = &bpf->data_policy->policy;
    slots->operations = &slot_operations;
    slots->context = sched;
    cgroups_follow(&sched->cgroups);
    return 0;
}

static void half_tick(struct collector *collector, uint64_t now_ns)
{
    struct sched *sched = collector->state;

    idle_cpus_follow(&sched->stalls.evidence.idle_cpus, now_ns);
    stalls_gather_recent(&sched->stalls, now_ns);
    cgroups_follow(&sched->cgroups);
}

static void reload(struct collector *collector)
{
    cgroups_reload(&((struct sched *)collector->state)->cgroups);
}

static void tick(struct collector *collector, uint64_t now_ns)
{
    struct sched *sched = collector->state;

    sched->thread_table->entries = thread_sweep_tick(&sched->threads, now_ns);
    stalls_gather_ongoing(&sched->stalls, now_ns);
    cgroups_gather_blame(&sched->cgroups);
    cgroup_activity_tick(&sched->activity, now_ns);
    busy_threads_tick(&sched->busy_threads, now_ns);
    cgroups_tick(&sched->cgroups, now_ns);
    sched->history_table->entries = history_bytes(collector->history);
    health_loss(&collector->health, "history_names_full")->count = collector->history->words.n_refused;
    health_loss(&collector->health, "history_lost")->count = collector->history->n_lost;
    sched->steal_time->is_present = sched->stalls.runqueues.sees_steal;
}

static void collect_histograms(struct object *object, struct snapshot *snapshot)
{
    const struct sched_cpu *first = object->rows;
    wide_t *by_cpu_ns = rows_new_by_cpu(object, snapshot);

    for (size_t kind = 0; kind < N_WAIT_KINDS; kind++) {
        const struct labels *of_kind = snapshot_label(snapshot, NULL, "kind", kind_names[kind]);

        for (size_t priority = 0; priority < N_PRIORITIES; priority++)
            rows_add_histogram(object, &first->wait[kind][priority], snapshot_family(snapshot, &waits),
                               snapshot_label(snapshot, of_kind, "priority", priority_names[priority]), by_cpu_ns);
    }
    rows_add_by_cpu(object, snapshot_family(snapshot, &cpu_wait), by_cpu_ns);
    rows_add_histogram(object, &first->throttled, snapshot_family(snapshot, &throttled), NULL, NULL);
    for (size_t end = 0; end < N_SLICE_ENDS; end++)
        rows_add_histogram(object, &first->oncpu[end], snapshot_family(snapshot, &oncpu),
                           snapshot_label(snapshot, NULL, "end", end_names[end]), NULL);
    for (size_t state = 0; state < N_OFF_STATES; state++)
        rows_add_histogram(object, &first->offcpu[state], snapshot_family(snapshot, &offcpu),
                           snapshot_label(snapshot, NULL, "state", off_state_name(state)), NULL);
}

static int collect(struct collector *collector, struct snapshot *snapshot)
{
    const struct sched *sched = collector->state;
    const struct sched_bpf *bpf = collector->object.bpf;
    struct object *object = &collector->object;
    const struct sched_cpu *first = object->rows;
    uint64_t now_ns = clock_now_ns(), longest_ns = 0;

    collect_histograms(object, snapshot);
    snapshot_add(snapshot, &switches, NULL, rows_sum(object, &first->switches));
    for (unsigned cpu = 0; cpu < object->n_cpus; cpu++) {
        uint64_t longest_here_ns = longest_read(rows_on_cpu(object, first->longest, cpu), now_ns);

        longest_ns = MAX(longest_ns, longest_here_ns);
    }
    snapshot_add(snapshot, &longest_wait, NULL, longest_ns);
    if (!sched->stalls.has_scan_failed)
        snapshot_add(snapshot, &oldest_wait, NULL, sched->stalls.oldest_ns);
    if (snapshot->is_brief)
        return 0;
    if (sched->cgroups.rows.are_lent)
        snapshot_add(snapshot, &shared_updates, NULL, slot_rows_count_shared_updates(&sched->cgroups.rows));
    cgroup_metrics_collect(&sched->cgroups, &sched->stalls, snapshot);
    if (collector->options->report_by != REPORT_BY_CGROUP)
        by_task_collect(bpf_map__fd(bpf->maps.by_task), collector->options->report_by, snapshot);
    return 0;
}

static void get_stalls(struct collector *collector, const struct request *request, struct response *response)
{
    stalls_respond(&((struct sched *)collector->state)->stalls, request, response);
}

static void list_cgroups(const struct collector *collector, struct buf *out)
{
    FOR_EACH_NAME (name, &((const struct sched *)collector->state)->cgroups.slots.names)
        if (lifetime_is_open(&name->life))
            buf_printf(out, "%s%c%s%c", name->identity->fields[FIELD_CGROUP], 0, name->identity->fields[FIELD_PATH], 0);
}

static void stop(struct collector *collector)
{
    struct sched *sched = collector->state;

    busy_threads_close(&sched->busy_threads);
    cgroup_activity_close(&sched->activity);
    stalls_free(&sched->stalls);
    cgroups_free(&sched->cgroups);
}

const struct collector_type sched_collector = {
    .name = "sched",
    .help = "Run-queue waits and their causes, and time on and off the CPU",
    .on_by_default = true,
    .is_essential = true,
    .provides = RESOURCE_BIT(RESOURCE_BLOCK_SITES) | RESOURCE_BIT(RESOURCE_INTERRUPT_TIME),
    .uses = RESOURCE_BIT(RESOURCE_INTERRUPT_TIME),
    .is_in_history = true,
    .state_size = sizeof(struct sched),
    .start = start,
    .tick = tick,
    .half_tick = half_tick,
    .reload = reload,
    .collect = collect,
    .list_cgroups = list_cgroups,
    .stop = stop,
    .routes = (const struct collector_route[]){{"/stalls", get_stalls}, {0}},
};
