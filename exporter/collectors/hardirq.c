/* SPDX-License-Identifier: MIT */
#include "bpf/abi/hardirq.h"

#include <bpf/bpf.h>
#include <dirent.h>

#include "bpf/hardirq.skel.h"
#include "exporter/base/clock.h"
#include "exporter/base/file.h"
#include "exporter/base/util.h"
#include "exporter/collectors/hardirq/irq_name.h"
#include "exporter/loader/collector.h"
#include "exporter/loader/rows.h"

#define HANDLERS_MAX 8192

static const struct metric duration = {METRIC_HISTOGRAM, "sched_hardirq_duration_seconds",
                                       "Time in an interrupt handler, a device's queues merged."};

struct hardirq {
    struct irq_name names[IRQ_HISTOGRAMS];
    struct lifetime lives[IRQ_HISTOGRAMS];
    struct table_status *name_table, *handler_table;
    uint64_t added; /* by the probe, as of the last look at the handlers */
};

static uint32_t index_for(struct hardirq *hardirq, struct irq_name name)
{
    uint32_t index = 0;

    irq_name_merge_queues(name.text);
    while (index < hardirq->name_table->entries && !streq(hardirq->names[index].text, name.text))
        index++;
    if (index == IRQ_HISTOGRAMS)
        return IRQ_HISTOGRAM_OTHER;
    if (index == hardirq->name_table->entries) {
        hardirq->names[hardirq->name_table->entries++] = name;
        lifetime_begin(&hardirq->lives[index], clock_now_ns());
    }
    return index;
}

static int names_fd(const struct collector *collector)
{
    return bpf_map__fd(((const struct hardirq_bpf *)collector->object.bpf)->maps.names);
}

/* sysfs joins a line's handlers with a comma. /proc/interrupts adds a space, so a list that it has too is one name. */
static void add_handlers(struct collector *collector, char *list, const char *interrupts)
{
    char *rest;

    list[strcspn(list, "\n")] = '\0';
    const char *separator = strstr(interrupts, list) ? "" : ",";
    for (const char *handler = strtok_r(list, separator, &rest); handler; handler = strtok_r(NULL, separator, &rest)) {
        struct irq_name name = {0};

        snprintf(name.text, sizeof(name.text), "%s", handler);
        bpf_map_update_elem(names_fd(collector), &name, &(__u32){IRQ_HISTOGRAM_WANTED}, BPF_NOEXIST);
    }
}

static void give_histograms(struct collector *collector)
{
    struct hardirq *hardirq = collector->state;
    struct irq_name name;
    __u32 index;

    hardirq->handler_table->entries = 0;
    for (const void *after = NULL; bpf_map_get_next_key(names_fd(collector), after, &name) == 0; after = &name) {
        hardirq->handler_table->entries++;
        if (bpf_map_lookup_elem(names_fd(collector), &name, &index) == 0 && index == IRQ_HISTOGRAM_WANTED)
            bpf_map_update_elem(names_fd(collector), &name, &(__u32){index_for(hardirq, name)}, BPF_ANY);
    }
}

/* These are the handlers that exist at the start. The probe adds a later one when it first runs. */
static int find_handlers(struct collector *collector)
{
    AUTO_BUF path = {0};
    AUTO_BUF list = {0};
    AUTO_BUF interrupts = {0};

    buf_printf(&path, "%s/kernel/irq", collector->options->sysfs);
    DIR *lines = opendir(buf_string(&path));
    if (!lines)
        return error_set(&collector->error, -ENOENT, "cannot list %s; check --path.sysfs", buf_string(&path));
    file_read(&interrupts, "%s/interrupts", collector->options->procfs);
    for (const struct dirent *line; (line = readdir(lines));)
        if (file_read(&list, "%s/%s/actions", path.data, line->d_name) == 0)
            add_handlers(collector, list.data, buf_string(&interrupts));
    closedir(lines);
    give_histograms(collector);
    return 0;
}

static int start(struct collector *collector, const struct kernel *kernel)
{
    struct hardirq *hardirq = collector->state;
    struct hardirq_bpf *bpf = OBJECT_OPEN(&collector->object, hardirq_bpf, kernel, &collector->error);

    if (!bpf)
        return -EINVAL;

    const int *interrupt_time = resource_fd(collector, RESOURCE_INTERRUPT_TIME);
    bool times_timer = interrupt_time && kernel_tracepoint_arguments(kernel, "local_timer_entry") >= 0;
    bpf_program__set_autoload(bpf->progs.timer_entry, times_timer);
    bpf_program__set_autoload(bpf->progs.timer_exit, times_timer);

    const struct object_spec spec = {
        .drop_reasons = 1 << DROP_CLOCK_BACKWARDS | 1 << DROP_UNPAIRED,
        .maps = (const struct map_spec[]){{bpf->maps.names, HANDLERS_MAX},
                                          {bpf->maps.interrupts, .shared_fd = interrupt_time},
                                          {0}},
    };

    hardirq->name_table = health_add_table(&collector->health, "irq_names", IRQ_HISTOGRAMS);
    hardirq->handler_table = health_add_table(&collector->health, "irq_handlers", HANDLERS_MAX);
    index_for(hardirq, (struct irq_name){"other"});

    int r = object_start(&collector->object, kernel, &spec, &collector->health, &collector->error);
    return r < 0 ? r : find_handlers(collector);
}

static void tick(struct collector *collector, uint64_t now_ns)
{
    struct hardirq *hardirq = collector->state;
    const struct hardirq_cpu *first = collector->object.rows;
    uint64_t added = rows_sum(&collector->object, &first->added);

    if (added != hardirq->added)
        give_histograms(collector);
    hardirq->added = added;
}

static int collect(struct collector *collector, struct snapshot *snapshot)
{
    const struct hardirq *hardirq = collector->state;
    const struct hardirq_cpu *first = collector->object.rows;

    for (size_t index = 0; index < hardirq->name_table->entries; index++) {
        struct family *family = snapshot_family(snapshot, &duration);
        const struct labels *labels = snapshot_label(snapshot, NULL, "irq", hardirq->names[index].text);

        if (lifetime_showing(&hardirq->lives[index], &snapshot->viewer) == SHOW_ZERO)
            family_add_histogram(family, labels, &host_layout);
        else
            rows_add_histogram(&collector->object, &first->by_name[index], family, labels, NULL);
    }
    return 0;
}

const struct collector_type hardirq_collector = {
    .name = "hardirq",
    .help = "Time in interrupt handlers, by device",
    .uses = RESOURCE_BIT(RESOURCE_INTERRUPT_TIME),
    .state_size = sizeof(struct hardirq),
    .start = start,
    .tick = tick,
    .collect = collect,
};
