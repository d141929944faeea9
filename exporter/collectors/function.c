/* SPDX-License-Identifier: MIT */
/*
 * Times the targets of --function and counts those of --count. The start resolves each target (function/targets.c),
 * loads the BPF object, and attaches copies of its programs to each target (function/attach.c). The tick scans the
 * thread table for calls that have not returned, and checks that each probe still works (function/lapse.c).
 */
#include "bpf/abi/function.h"

#include <sys/param.h>

#include "bpf/function.skel.h"
#include "exporter/base/util.h"
#include "exporter/collectors/function/attach.h"
#include "exporter/collectors/function/lapse.h"
#include "exporter/loader/rows.h"
#include "exporter/loader/thread_sweep.h"

static const struct metric duration = {METRIC_HISTOGRAM, "sched_function_duration_seconds",
                                       "Time from a function's entry to its return."};
static const struct metric oldest_call = {METRIC_GAUGE, "sched_function_oldest_call_seconds",
                                          "Age of the oldest call that has not returned.", .is_from_tick = true};
static const struct metric hits = {METRIC_COUNTER, "sched_probe_hits_total",
                                   "Hits of a counted function or tracepoint."};

struct function {
    struct target_table table;
    struct lapses lapses;
    struct thread_sweep threads;
    struct table_status *thread_table;
    uint64_t oldest_ns[FUNCTION_TARGETS_MAX];
};

static bool is_asked_for(const struct options *options)
{
    return options->functions.n + options->counts.n > 0;
}

_Static_assert(TARGETS_MAX <= FUNCTION_TARGETS_MAX, "each target has counters in a row");

static void list_capabilities_of(const struct target_spec *spec, struct capability_list *list)
{
    const char *flag = spec->timed ? "--function" : "--count";

    if (spec->kind == TARGET_USER_FUNCTION)
        capability_list_add(list, CAP_SYS_ADMIN, flag, "for uprobes, on most kernels", CAPABILITY_AT_START);
    if (spec->kind == TARGET_USER_FUNCTION && skip_prefix(spec->scope, "/proc/")) {
        capability_list_add(list, CAP_SYS_PTRACE, flag, "to follow a path into another user's process",
                            CAPABILITY_AT_START);
        capability_list_add(list, CAP_DAC_READ_SEARCH, flag, "to read the file there", CAPABILITY_AT_START);
    }
    if (spec->kind == TARGET_TRACEPOINT && skip_prefix(spec->scope, "syscalls"))
        capability_list_add(list, CAP_DAC_READ_SEARCH, flag, "to read tracefs", CAPABILITY_AT_START);
    if (spec->kind == TARGET_KERNEL_FUNCTION)
        capability_list_add(list, CAP_SYS_ADMIN, flag,
                            "for fentry in a module, and for kprobes where perf_event_paranoid is 3",
                            CAPABILITY_AT_START);
    if (spec->kind == TARGET_KERNEL_FUNCTION && spec->timed)
        capability_list_add(list, CAP_SYSLOG, flag, "to see at once that a kretprobe was missed", CAPABILITY_AT_START);
}

static void list_capabilities(const struct options *options, struct capability_list *list)
{
    struct target_spec spec;

    for (size_t i = 0; i < options->functions.n + options->counts.n; i++) {
        options_target(options, i, &spec);
        list_capabilities_of(&spec, list);
    }
}

static bool has_user_target(const struct options *options)
{
    struct target_spec spec;

    for (size_t i = 0; i < options->functions.n + options->counts.n; i++) {
        options_target(options, i, &spec);
        if (spec.kind == TARGET_USER_FUNCTION)
            return true;
    }
    return false;
}

static int load(struct collector *collector, const struct kernel *kernel)
{
    struct function *function = collector->state;
    uint32_t n_threads =
        thread_table_size(collector->options->functions.n ? collector->options->function_max_threads : 0);
    struct function_bpf *bpf = OBJECT_OPEN(&collector->object, function_bpf, kernel, &collector->error);

    if (!bpf)
        return -EINVAL;
    bpf->rodata_config->config = (struct function_config){
        .filter = collector->filter->config,
        .thread_mask = n_threads - 1,
        .return_trampoline = function->table.return_trampoline,
    };
    /* Only a user call can be left without a return. */
    bool has_user_calls = has_user_target(collector->options);
    bpf_program__set_autoload(bpf->progs.function_switch, has_user_calls);
    bpf_program__set_autoload(bpf->progs.function_timer, has_user_calls);

    const struct map_spec maps[] = {
        {bpf->maps.threads, n_threads, &function->threads.entries},
        {bpf->maps.filter, .shared_fd = &collector->filter->map_fd},
        {0},
    };
    const struct object_spec spec = {
        .row_size = offsetof(struct function_cpu, targets) + function->table.n * sizeof(struct target_counters),
        .drop_reasons = 1 << DROP_CLOCK_BACKWARDS | 1 << DROP_LOST_ENTRY | 1 << DROP_LOST_RETURN | 1 << DROP_TOO_DEEP,
        .maps = maps,
    };
    function->threads =
        (struct thread_sweep){NULL, n_threads, sizeof(struct thread_calls), offsetof(struct thread_calls, displaced)};
    function->thread_table = health_add_table(&collector->health, "function_threads", n_threads);
    return object_start(&collector->object, kernel, &spec, &collector->health, &collector->error);
}

static int start(struct collector *collector, const struct kernel *kernel)
{
    struct function *function = collector->state;
    int r = target_table_resolve(&function->table, collector->options, &collector->error);

    if (r == 0)
        r = load(collector, kernel);
    if (r == 0)
        r = target_table_attach(&function->table, collector, kernel);
    if (r == 0)
        lapses_open(&function->lapses, collector->options, &function->table);
    return r;
}

static void find_oldest_calls(struct function *function, uint64_t measuring_since_ns, uint64_t now_ns)
{
    const volatile struct thread_calls *threads = function->threads.entries;

    memset(function->oldest_ns, 0, sizeof(function->oldest_ns));
    for (size_t i = 0; i < function->thread_table->capacity; i++) {
        const volatile struct thread_calls *thread = &threads[i];

        if (thread->owner.tid == 0)
            continue;
        for (uint32_t top = thread->top, depth = MIN(top - thread->bottom, CALLS_MAX); depth > 0; depth--) {
            uint32_t index = (top - depth) % CALLS_MAX;
            const volatile struct call *call = &thread->calls[index];
            uint64_t since_ns = call->since_ns, *oldest_ns = &function->oldest_ns[call->id & CALL_TARGET_MASK];

            /* Read the timestamp again: if it is unchanged, the id that was read in between belongs to this call. */
            if (since_ns >= measuring_since_ns && since_ns < now_ns && !thread->is_left[index] &&
                call->since_ns == since_ns)
                *oldest_ns = MAX(*oldest_ns, now_ns - since_ns);
        }
    }
}

static void tick(struct collector *collector, uint64_t now_ns)
{
    struct function *function = collector->state;

    function->thread_table->entries = thread_sweep_tick(&function->threads, now_ns);
    find_oldest_calls(function, *collector->object.measuring_since_ns, now_ns);
    lapses_follow(&function->lapses);
}

static int collect(struct collector *collector, struct snapshot *snapshot)
{
    const struct function *function = collector->state;
    struct object *object = &collector->object;
    const struct function_cpu *first = object->rows;

    for (size_t i = 0; i < function->table.n; i++) {
        const struct target_spec *spec = &function->table.targets[i].spec;
        const struct labels *label = snapshot_label(snapshot, NULL, "probe", spec->label);

        if (spec->timed) {
            rows_add_histogram(object, &first->targets[i].duration, snapshot_family(snapshot, &duration), label, NULL);
            snapshot_add(snapshot, &oldest_call, label, function->oldest_ns[i]);
        } else {
            snapshot_add(snapshot, &hits, label, rows_sum(object, &first->targets[i].hits));
        }
    }
    return 0;
}

static void stop(struct collector *collector)
{
    struct function *function = collector->state;

    lapses_close(&function->lapses);
    target_table_free(&function->table);
}

const struct collector_type function_collector = {
    .name = "function",
    .help = "Latency of the functions and hits of the events that --function and --count name",
    .is_asked_for = is_asked_for,
    .list_capabilities = list_capabilities,
    .is_in_history = true,
    .state_size = sizeof(struct function),
    .start = start,
    .tick = tick,
    .collect = collect,
    .stop = stop,
};
