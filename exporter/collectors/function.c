/* SPDX-License-Identifier: MIT */
#include "bpf/abi/function.h"

#include <sys/param.h>

#include "bpf/function.skel.h"
#include "exporter/base/file.h"
#include "exporter/base/log.h"
#include "exporter/base/util.h"
#include "exporter/collectors/function/targets.h"
#include "exporter/loader/rows.h"

static const struct metric duration = {METRIC_HISTOGRAM, "sched_function_duration_seconds",
                                       "Time from a function's entry to its return."};
static const struct metric oldest_call = {METRIC_GAUGE, "sched_function_oldest_call_seconds",
                                          "Age of the oldest call that has not returned."};
static const struct metric hits = {METRIC_COUNTER, "sched_probe_hits_total",
                                   "Hits of a counted function or tracepoint."};

struct function {
    struct probe_table table;
    const volatile struct thread_calls *threads;
    struct table_status *thread_table;
    uint64_t oldest_ns[FUNCTION_PROBES_MAX];
};

static bool is_asked_for(const struct options *options)
{
    return options->functions.n + options->counts.n > 0;
}

static int start(struct collector *collector, const struct kernel *kernel)
{
    struct function *function = collector->state;
    int r = probe_table_resolve(&function->table, collector->options, &collector->error);

    if (r < 0)
        return r;

    uint32_t n_threads =
        thread_table_size(collector->options->functions.n ? collector->options->function_max_threads : 0);
    const struct function_config config = {
        .filter = collector->filter->config,
        .thread_mask = n_threads - 1,
        .return_trampoline = function->table.return_trampoline,
    };
    const struct probes_spec spec = {
        .elf = function_bpf__elf_bytes,
        .config = &config,
        .config_size = sizeof(config),
        .row_size = offsetof(struct function_cpu, probes) + function->table.n * sizeof(struct probe_counters),
        .drop_reasons = 1 << DROP_CLOCK_BACKWARDS | 1 << DROP_LOST_ENTRY | 1 << DROP_LOST_RETURN | 1 << DROP_TOO_DEEP,
        .filter = collector->filter,
        .maps = (const struct map_spec[]){{"threads", n_threads, &function->threads}, {0}},
    };

    function->thread_table = health_add_table(&collector->health, "function_threads", n_threads);
    r = probes_start(&collector->probes, kernel, &spec, &collector->health, &collector->error);
    return r < 0 ? r : probe_table_attach(&function->table, collector, kernel);
}

static void find_oldest_calls(struct function *function, uint64_t measuring_since_ns, uint64_t now_ns)
{
    uint64_t used = 0;

    memset(function->oldest_ns, 0, sizeof(function->oldest_ns));
    for (size_t i = 0; i < function->thread_table->capacity; i++) {
        const volatile struct thread_calls *thread = &function->threads[i];

        if (thread->owner.tid == 0)
            continue;
        used++;
        for (uint32_t top = thread->top, depth = MIN(top - thread->bottom, CALLS_MAX); depth > 0; depth--) {
            const volatile struct call *call = &thread->calls[(top - depth) % CALLS_MAX];
            uint64_t since_ns = call->since_ns, *oldest_ns = &function->oldest_ns[call->id & CALL_PROBE_MASK];

            /* A stamp that is still there was not lent to another call's id in between. */
            if (since_ns >= measuring_since_ns && since_ns < now_ns && call->since_ns == since_ns)
                *oldest_ns = MAX(*oldest_ns, now_ns - since_ns);
        }
    }
    function->thread_table->entries = used;
}

/* With one --filter.pid, a uprobe belongs to that process's main thread. */
static bool has_lost_its_thread(const struct options *options)
{
    AUTO_BUF stat = {0};

    if (filter_only_pid(options) < 0)
        return false;

    int r = file_read(&stat, "%s/%d/stat", options->procfs, filter_only_pid(options));
    return r == -ENOENT || (r == 0 && skip_prefix(strrchr(stat.data, ')'), ") Z"));
}

/* Why a probe that was attached sees nothing any more, or NULL. */
static const char *find_lapse(const struct options *options, const struct probe *probe)
{
    AUTO_BUF state = {0};

    if (probe->spec.kind == PROBE_USER_FUNCTION && user_target_is_replaced(options, &probe->file))
        return "its file was replaced or removed, and a new one is not measured; restart the exporter";
    if (probe->spec.kind == PROBE_USER_FUNCTION && has_lost_its_thread(options))
        return "the main thread of --filter.pid has ended; restart the exporter with another filter";
    if (probe->symbol.module[0] &&
        (!probe->status->attached ||
         file_read(&state, "%s/module/%s/initstate", options->sysfs, probe->symbol.module) == -ENOENT))
        return "its module was unloaded; restart the exporter";
    return NULL;
}

static void tick(struct collector *collector, uint64_t now_ns)
{
    struct function *function = collector->state;

    find_oldest_calls(function, *collector->probes.measuring_since_ns, now_ns);
    for (struct probe *probe = function->table.probes; probe < function->table.probes + function->table.n; probe++) {
        const char *lapse = find_lapse(collector->options, probe);

        if (lapse && probe->status->attached)
            log_warn("a probe has lapsed", "probe", probe->spec.label, "err", lapse);
        probe->status->attached = !lapse;
    }
}

static int collect(struct collector *collector, struct snapshot *snapshot)
{
    const struct function *function = collector->state;
    const struct probes *probes = &collector->probes;
    const struct function_cpu *first = probes->cpus;

    for (size_t i = 0; i < function->table.n; i++) {
        const struct probe_spec *spec = &function->table.probes[i].spec;
        const struct labels *label = snapshot_label(snapshot, NULL, "probe", spec->label);

        if (spec->timed) {
            rows_add_histogram(probes, &first->probes[i].duration, snapshot_family(snapshot, &duration), label, NULL);
            snapshot_add(snapshot, &oldest_call, label, function->oldest_ns[i]);
        } else {
            snapshot_add(snapshot, &hits, label, rows_sum(probes, &first->probes[i].hits));
        }
    }
    return 0;
}

static void stop(struct collector *collector)
{
    probe_table_free(&((struct function *)collector->state)->table);
}

const struct collector_type function_collector = {
    .name = "function",
    .help = "Latency of the functions and hits of the events that --function and --count name",
    .is_asked_for = is_asked_for,
    .state_size = sizeof(struct function),
    .start = start,
    .tick = tick,
    .collect = collect,
    .stop = stop,
};
