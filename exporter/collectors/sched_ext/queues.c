/* SPDX-License-Identifier: MIT */
#include "exporter/collectors/sched_ext/queues.h"

#include <inttypes.h>

#include "bpf/sched_ext.skel.h"
#include "exporter/base/clock.h"
#include "exporter/base/util.h"
#include "exporter/collectors/sched_ext/insertion.h"
#include "exporter/loader/rows.h"

/* Only threads that are waiting have an entry, so the size need not grow with the CPUs. */
#define THREADS_DEFAULT 32768

static const struct metric queue_wait = {METRIC_HISTOGRAM, "sched_ext_queue_wait_seconds",
                                         "Time from a task's insertion into a dispatch queue until it runs."};

static int load(struct queues *queues, struct collector *collector, const struct kernel *kernel,
                const struct insertion *insertion)
{
    uint32_t n_threads = thread_table_size(collector->options->max_threads ?: THREADS_DEFAULT);
    struct sched_ext_bpf *bpf = OBJECT_OPEN(&collector->object, sched_ext_bpf, kernel, &collector->error);

    if (!bpf)
        return -EINVAL;
    bpf->rodata_config->config =
        (struct sched_ext_config){collector->filter->config, n_threads - 1, insertion->arguments};

    int r = bpf_program__set_attach_target(bpf->progs.queue_insert, 0, insertion->function);
    if (r < 0)
        return kernel_explain(kernel, r, "find the function to probe", &collector->error);

    const struct map_spec maps[] = {
        {bpf->maps.threads, n_threads, &queues->threads.entries},
        {bpf->maps.queues, .ret_address = &queues->table},
        {bpf->maps.filter, .shared_fd = &collector->filter->map_fd},
        {0},
    };
    const struct object_spec spec = {
        .drop_reasons = 1 << DROP_CLOCK_BACKWARDS | 1 << DROP_THREAD_TABLE_FULL | 1 << DROP_UNPAIRED,
        .maps = maps,
    };
    queues->threads =
        (struct thread_sweep){NULL, n_threads, sizeof(struct queued_thread), offsetof(struct queued_thread, displaced)};
    queues->thread_table = health_add_table(&collector->health, "queued_threads", n_threads);
    queues->name_table = health_add_table(&collector->health, "queue_names", QUEUES_MAX);
    return object_start(&collector->object, kernel, &spec, &collector->health, &collector->error);
}

/* Call it when the probe on switches is attached, or that would miss the end of some waits. */
static int attach_to_insertion(struct collector *collector, const char *function)
{
    struct sched_ext_bpf *bpf = collector->object.bpf;
    struct probe_status *probe = health_add_probe(&collector->health, "queue_insert", "fentry");

    bpf->links.queue_insert = bpf_program__attach(bpf->progs.queue_insert);
    probe->attached = bpf->links.queue_insert;
    if (probe->attached)
        return 0;
    return error_set(&collector->error, -EOPNOTSUPP,
                     "cannot probe %s by fentry (%s); use a kernel that allows fentry, or drop --sched-ext.queues",
                     function, strerror(errno));
}

int queues_start(struct queues *queues, struct collector *collector, const struct kernel *kernel)
{
    struct insertion insertion;

    if (insertion_find(kernel->btf, &insertion) < 0)
        return error_set(&collector->error, -ENOENT,
                         "this kernel's BTF has neither scx_dispatch_enqueue nor dispatch_enqueue in a form that is "
                         "known, so its queues cannot be timed; drop --sched-ext.queues");

    int r = load(queues, collector, kernel, &insertion);
    if (r < 0)
        return r;
    for (size_t i = 0; i < QUEUES_RESERVED; i++)
        queues->table->keys[i] = QUEUE_KEY(DSQ_GLOBAL + i);
    lifetime_begin(&queues->lives[QUEUE_OTHER], clock_now_ns());
    return attach_to_insertion(collector, insertion.function);
}

void queues_tick(struct queues *queues, struct collector *collector, uint64_t now_ns)
{
    const struct sched_ext_cpu *first = collector->object.rows;

    for (size_t i = 0; i < QUEUES_MAX; i++) {
        if (lifetime_is_open(&queues->lives[i]) || counter_read(&queues->table->keys[i]) == 0)
            continue;
        lifetime_begin(&queues->lives[i], now_ns);
        queues->name_table->entries++;
    }
    queues->thread_table->entries = thread_sweep_tick(&queues->threads, now_ns);
    health_loss(&collector->health, "queue_names_full")->count = rows_sum(&collector->object, &first->unnamed);
}

static const struct labels *label_of(const struct queues *queues, size_t index, struct snapshot *snapshot)
{
    static const char *const builtin_names[] = {
        [DSQ_GLOBAL - DSQ_BUILTIN] = "global", [DSQ_LOCAL - DSQ_BUILTIN] = "local",
        [DSQ_BYPASS - DSQ_BUILTIN] = "bypass", [DSQ_REJECT - DSQ_BUILTIN] = "reject",
        [DSQ_RESCUE - DSQ_BUILTIN] = "rescue",
    };
    char text[32];

    if (index == QUEUE_OTHER)
        return snapshot_label(snapshot, NULL, "queue", "other");

    uint64_t id = QUEUE_KEY(counter_read(&queues->table->keys[index])), number = id & ~DSQ_BUILTIN;
    if (id & DSQ_BUILTIN && number < ARRAY_SIZE(builtin_names) && builtin_names[number])
        return snapshot_label(snapshot, NULL, "queue", builtin_names[number]);
    snprintf(text, sizeof(text), "%s%" PRIu64, id & DSQ_BUILTIN ? "builtin_" : "", number);
    return snapshot_label(snapshot, NULL, "queue", text);
}

void queues_collect(const struct queues *queues, struct object *object, struct snapshot *snapshot)
{
    const struct sched_ext_cpu *first = object->rows;
    struct family *family = snapshot_family(snapshot, &queue_wait);

    for (size_t i = 0; i < ARRAY_SIZE(queues->lives); i++) {
        if (!lifetime_is_open(&queues->lives[i]))
            continue;
        if (lifetime_showing(&queues->lives[i], &snapshot->viewer) == SHOW_ZERO)
            family_add_histogram(family, label_of(queues, i, snapshot), &host_layout);
        else
            rows_add_histogram(object, &first->by_queue[i], family, label_of(queues, i, snapshot), NULL);
    }
}
