/* SPDX-License-Identifier: MIT */
#include "bpf/abi/sched.h"

#include <sys/param.h>

#include "bpf/sched.skel.h"
#include "exporter/base/clock.h"
#include "exporter/collectors/sched/by_task.h"
#include "exporter/collectors/sched/cgroups.h"
#include "exporter/collectors/sched/stalls.h"
#include "exporter/loader/collector.h"
#include "exporter/loader/off_state.h"
#include "exporter/loader/rows.h"

static const struct metric waits = {METRIC_HISTOGRAM, "sched_runqueue_wait_seconds",
                                    "Time from runnable to running, less any that a CPU quota held the task."};
static const struct metric throttled = {METRIC_HISTOGRAM, "sched_throttled_seconds",
                                        "Times that a CPU quota held a task."};
static const struct metric oldest_wait = {METRIC_GAUGE, "sched_runqueue_oldest_wait_seconds",
                                          "Age of the oldest wait that is still going on, low priority left out."};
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

static const char *const kind_names[N_WAIT_KINDS] = {[WAIT_WAKEUP] = "wakeup", [WAIT_PREEMPTED] = "preempted"};
static const char *const end_names[N_SLICE_ENDS] = {[END_BLOCKED] = "blocked", [END_PREEMPTED] = "preempted"};
static const char *const priority_names[N_PRIORITIES] = {
    [PRIORITY_REALTIME] = "realtime",
    [PRIORITY_NORMAL] = "normal",
    [PRIORITY_LOW] = "low",
};

struct sched {
    const volatile struct thread *threads;
    struct table_status *thread_table;
    struct cgroups cgroups;
    struct stalls stalls;
};

/* The stacks collector reads the map "sites". A program of its own would add a fifth to every switch. */
static bool wants_sites(const struct options *options)
{
    return collector_is_named(options, "stacks");
}

static int start(struct collector *collector, const struct kernel *kernel)
{
    struct sched *sched = collector->state;
    struct cgroups *cgroups = &sched->cgroups;
    uint64_t max_threads = collector->options->max_threads;
    uint32_t n_threads =
        thread_table_size(max_threads ? max_threads : MIN(MAX(kernel->n_cpus_online, 32), 128) * 1024ULL);
    int r = cgroups_prepare(cgroups, collector);

    if (r < 0)
        return r;

    const struct sched_config config = {
        .site_min_ns = wants_sites(collector->options) ? collector->options->stacks_min_block_ns : MEASURING_OFF,
        .filter = collector->filter->config,
        .thread_mask = n_threads - 1,
        .n_slots = (uint32_t)cgroups->slots.n_slots,
        .switch_has_state = kernel_switch_has_state(kernel),
        .report_by = (__u8)collector->options->report_by,
        .cgroup_v1 = cgroups->slots.hierarchy.v1,
    };
    const struct map_spec maps[] = {
        {"threads", n_threads, &sched->threads},
        {"pairs", config.n_slots * CULPRIT_COLUMNS, &cgroups->culprits.pairs},
        {"cgroup_slots", cgroups->slots.max_known},
        {"by_task", config.report_by == REPORT_BY_CGROUP ? 0 : BY_TASK_MAX},
        {"sites", wants_sites(collector->options) ? SITES_MAX : 0},
        {".data.policy", 0, &cgroups->slots.policy},
        {0},
    };
    const struct probes_spec spec = {
        .elf = sched_bpf__elf_bytes,
        .config = &config,
        .config_size = sizeof(config),
        .row_size = offsetof(struct sched_cpu, slots) + config.n_slots * sizeof(struct slot_row),
        .drop_reasons = 1 << DROP_CLOCK_BACKWARDS | 1 << DROP_THREAD_TABLE_FULL | 1 << DROP_UNPAIRED |
                        (config.report_by != REPORT_BY_CGROUP) << DROP_REPORT_TABLE_FULL,
        .filter = collector->filter,
        .maps = maps,
    };

    sched->thread_table = health_add_table(&collector->health, "threads", n_threads);
    r = probes_start(&collector->probes, kernel, &spec, &collector->health, &collector->error);
    if (r < 0)
        return r;
    cgroups_start(cgroups, clock_now_ns());
    return stalls_start(&sched->stalls, collector, &cgroups->slots);
}

static void half_tick(struct collector *collector, uint64_t now_ns)
{
    cgroups_follow(&((struct sched *)collector->state)->cgroups, now_ns);
}

static void tick(struct collector *collector, uint64_t now_ns)
{
    struct sched *sched = collector->state;
    uint64_t used = 0;

    for (size_t i = 0; i < sched->thread_table->capacity; i++)
        used += sched->threads[i].owner.tid != 0;
    sched->thread_table->entries = used;
    culprits_tick(&sched->cgroups.culprits, now_ns);
    stalls_tick(&sched->stalls, now_ns);
}

static void collect_histograms(const struct probes *probes, struct snapshot *snapshot)
{
    const struct sched_cpu *first = probes->cpus;
    uint64_t *by_cpu_ns = rows_new_by_cpu(probes, snapshot);

    for (size_t kind = 0; kind < N_WAIT_KINDS; kind++) {
        const struct labels *of_kind = snapshot_label(snapshot, NULL, "kind", kind_names[kind]);

        for (size_t priority = 0; priority < N_PRIORITIES; priority++)
            rows_add_histogram(probes, &first->wait[kind][priority], snapshot_family(snapshot, &waits),
                               snapshot_label(snapshot, of_kind, "priority", priority_names[priority]), by_cpu_ns);
    }
    rows_add_by_cpu(probes, snapshot_family(snapshot, &cpu_wait), by_cpu_ns);
    rows_add_histogram(probes, &first->throttled, snapshot_family(snapshot, &throttled), NULL, NULL);
    for (size_t end = 0; end < N_SLICE_ENDS; end++)
        rows_add_histogram(probes, &first->oncpu[end], snapshot_family(snapshot, &oncpu),
                           snapshot_label(snapshot, NULL, "end", end_names[end]), NULL);
    for (size_t state = 0; state < N_OFF_STATES; state++)
        rows_add_histogram(probes, &first->offcpu[state], snapshot_family(snapshot, &offcpu),
                           snapshot_label(snapshot, NULL, "state", off_state_name(state)), NULL);
}

static int collect(struct collector *collector, struct snapshot *snapshot)
{
    const struct sched *sched = collector->state;
    const struct probes *probes = &collector->probes;
    const struct sched_cpu *first = probes->cpus;
    uint64_t now_ns = clock_now_ns(), longest_ns = 0;

    collect_histograms(probes, snapshot);
    snapshot_add(snapshot, &switches, NULL, rows_sum(probes, &first->switches));
    for (unsigned cpu = 0; cpu < probes->n_cpus; cpu++) {
        uint64_t longest_here_ns = longest_read(rows_on_cpu(probes, first->longest, cpu), now_ns);

        longest_ns = MAX(longest_ns, longest_here_ns);
    }
    snapshot_add(snapshot, &longest_wait, NULL, longest_ns);
    snapshot_add(snapshot, &oldest_wait, NULL, stalls_oldest_ns(&sched->stalls));
    cgroups_collect(&sched->cgroups, sched->stalls.oldest_by_slot_ns, snapshot);
    if (collector->options->report_by != REPORT_BY_CGROUP)
        by_task_collect(probes, snapshot);
    return 0;
}

static void get_stalls(struct collector *collector, const struct request *request, struct response *response)
{
    response->content_type = "application/json";
    stalls_write_json(&((struct sched *)collector->state)->stalls, clock_now_ns(), &response->body);
}

static void stop(struct collector *collector)
{
    struct sched *sched = collector->state;

    stalls_free(&sched->stalls);
    cgroups_free(&sched->cgroups);
}

const struct collector_type sched_collector = {
    .name = "sched",
    .help = "Run-queue waits and their causes, and time on and off the CPU",
    .on_by_default = true,
    .is_asked_for = wants_sites,
    .state_size = sizeof(struct sched),
    .start = start,
    .tick = tick,
    .half_tick = half_tick,
    .collect = collect,
    .stop = stop,
    .routes = (const struct collector_route[]){{"/stalls", get_stalls}, {0}},
};
