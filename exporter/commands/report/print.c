/* SPDX-License-Identifier: MIT */
#include "exporter/commands/report/print.h"

#include <inttypes.h>

#include "exporter/base/clock.h"
#include "exporter/base/duration.h"
#include "exporter/base/util.h"
#include "exporter/commands/report/octaves.h"
#include "exporter/registry/growth.h"
#include "exporter/summary/json.h"
#include "exporter/summary/render.h"

struct printer {
    struct buf *out;
    struct snapshot *later;
    const struct snapshot *earlier;
};

static void print_total(const struct printer *printer, const char *title, const char *name, bool even_if_empty)
{
    const struct series *first = growth_of(printer->later, printer->earlier, name);
    struct octaves octaves = {0};

    for (const struct series *series = first; series; series = series->next)
        octaves_add(&octaves, series->histogram);
    if (first && (octaves.count > 0 || even_if_empty)) {
        buf_printf(printer->out, "\n%s", title);
        octaves_print(printer->out, &octaves);
    }
}

struct ranked_series {
    uint64_t ns;
    const struct series *series;
};

static int longest_first(const void *a, const void *b)
{
    uint64_t one = ((const struct ranked_series *)a)->ns, other = ((const struct ranked_series *)b)->ns;

    return (one < other) - (one > other);
}

/* Sorts series by their time, longest first. The list ends at the first `ns` of 0, and belongs to `later`. */
static struct ranked_series *rank(const struct printer *printer, const struct series *first, bool are_histograms)
{
    static struct ranked_series none;
    size_t n = 0;

    for (const struct series *series = first; series; series = series->next)
        n++;

    struct ranked_series *list = snapshot_allocate(printer->later, (n + 1) * sizeof(*list));
    if (!list)
        return &none;
    n = 0;
    for (const struct series *series = first; series; series = series->next)
        list[n++] = (struct ranked_series){are_histograms ? series->histogram->sum_ns : series->value, series};
    qsort(list, n, sizeof(*list), longest_first);
    return list;
}

/* Draws one histogram per series. Its title has the value of `label`, and the task's name if the series has one. */
static void print_each(const struct printer *printer, const char *title, const char *name, const char *label)
{
    const struct series *first = growth_of(printer->later, printer->earlier, name);

    for (const struct ranked_series *one = rank(printer, first, true); one->ns > 0; one++) {
        const char *comm = series_label(one->series, "comm");
        struct octaves octaves = {0};

        octaves_add(&octaves, one->series->histogram);
        buf_printf(printer->out, "\n%s %s%s%s", title, series_label(one->series, label), *comm ? " " : "", comm);
        octaves_print(printer->out, &octaves);
    }
}

static void print_counts(const struct printer *printer, const char *title, const char *name, const char *label)
{
    const struct series *first = growth_of(printer->later, printer->earlier, name);

    for (const struct ranked_series *one = rank(printer, first, false); one->ns > 0; one++)
        buf_printf(printer->out, "\n%s %s: %" PRIu64 "\n", title, series_label(one->series, label), one->ns);
}

/* A wait or a call enters a histogram only when it ends, so list those that have been going on for a second or more. */
static void print_stuck(const struct printer *printer, const char *title, const char *name, const char *label)
{
    const struct series *first = growth_of(printer->later, printer->earlier, name);

    for (const struct ranked_series *one = rank(printer, first, false); one->ns >= NS_PER_SECOND; one++)
        buf_printf(printer->out, "\n%s%s: %s so far\n", title, series_label(one->series, label),
                   duration_ns(one->ns).text);
}

/* Both families list the tasks in the same order, so this pairs them. */
struct task_times {
    const struct series *wait;
    uint64_t oncpu_ns;
};

static int longest_wait_first(const void *a, const void *b)
{
    wide_t one = ((const struct task_times *)a)->wait->histogram->sum_ns;
    wide_t other = ((const struct task_times *)b)->wait->histogram->sum_ns;

    return (one < other) - (one > other);
}

/* Returns how many tasks waited or ran. */
static size_t list_tasks(const struct printer *printer, struct buf *ret)
{
    const struct series *wait = growth_of(printer->later, printer->earlier, "report_task_wait_seconds");
    const struct series *oncpu = growth_of(printer->later, printer->earlier, "report_task_oncpu_seconds_total");

    for (; wait && oncpu; wait = wait->next, oncpu = oncpu->next)
        if (wait->histogram->sum_ns > 0 || oncpu->value > 0)
            buf_put(ret, &(struct task_times){wait, (uint64_t)oncpu->value}, sizeof(struct task_times));

    size_t n = ret->len / sizeof(struct task_times);
    if (n > 0)
        qsort(ret->data, n, sizeof(struct task_times), longest_wait_first);
    printer->out->error = printer->out->error ?: ret->error;
    return n;
}

static void print_by_comm(const struct printer *printer)
{
    AUTO_BUF list = {0};
    size_t n = list_tasks(printer, &list);

    buf_printf(printer->out, "\nBy thread name\n  %9s  %9s  %9s  %s\n", "waiting", "on a CPU", "waits", "name");
    for (size_t i = 0; i < n; i++) {
        const struct task_times *task = (const struct task_times *)list.data + i;

        buf_printf(printer->out, "  %9s  %9s  %9" PRIu64 "  %s\n",
                   duration_ns((uint64_t)task->wait->histogram->sum_ns).text, duration_ns(task->oncpu_ns).text,
                   growth_count(task->wait->histogram), series_label(task->wait, "id"));
    }
}

void report_print(struct buf *out, const struct summary *summary, struct snapshot *later,
                  const struct snapshot *earlier)
{
    const struct printer printer = {out, later, earlier};
    const struct window *window = summary->situation->window;
    enum report_by by = (enum report_by)summary->situation->options->report_by;

    buf_printf(out, "Measured for %s\n", duration_ns(window->to_ns - window->from_ns).text);
    if (summary->situation->state != STATE_OFF)
        render_findings(out, summary);
    render_cgroups(out, window);
    if (by == REPORT_BY_COMM)
        print_by_comm(&printer);
    print_total(&printer, "Run-queue wait", "sched_runqueue_wait_seconds", true);
    print_total(&printer, "Held by a CPU quota", "sched_throttled_seconds", false);
    print_total(&printer, "On a CPU", "sched_oncpu_seconds", true);
    print_total(&printer, "Off the CPU", "sched_offcpu_seconds", true);
    print_total(&printer, "Softirqs", "sched_softirq_duration_seconds", false);
    print_total(&printer, "Interrupt handlers", "sched_hardirq_duration_seconds", false);
    print_each(&printer, "Calls of", "sched_function_duration_seconds", "probe");
    print_counts(&printer, "Hits of", "sched_probe_hits_total", "probe");
    if (by != REPORT_BY_COMM)
        print_each(&printer, by == REPORT_BY_PID ? "Run-queue wait of pid" : "Run-queue wait of tid",
                   "report_task_wait_seconds", "id");
    print_stuck(&printer, "Still waiting for a CPU", "sched_runqueue_oldest_wait_seconds", "");
    print_stuck(&printer, "Still in a call of ", "sched_function_oldest_call_seconds", "probe");
    print_counts(&printer, "Samples lost as", "sched_exporter_dropped_total", "reason");
}

/* A label's value is printable already, and cleaning it again would change it. */
static void put_label(struct buf *out, const char *key, const struct series *series, const char *name)
{
    for (const struct labels *label = series->labels; label; label = label->parent) {
        if (streq(label->name, name)) {
            json_key(out, key);
            buf_put(out, label->rendered + strlen(name) + 1, label->rendered_len - strlen(name) - 1);
        }
    }
}

void report_print_json(struct buf *out, const struct summary *summary, struct snapshot *later,
                       const struct snapshot *earlier)
{
    enum report_by by = (enum report_by)summary->situation->options->report_by;
    AUTO_BUF list = {0};
    size_t n = list_tasks(&(struct printer){out, later, earlier}, &list);

    buf_putc(out, '{');
    render_json_members(out, summary);
    if (by != REPORT_BY_CGROUP)
        json_open(out, "tasks", '[');
    for (size_t i = 0; i < n; i++) {
        const struct task_times *task = (const struct task_times *)list.data + i;

        json_open(out, NULL, '{');
        put_label(out, "comm", task->wait, by == REPORT_BY_COMM ? "id" : "comm");
        if (by != REPORT_BY_COMM)
            json_number(out, by == REPORT_BY_PID ? "pid" : "tid", strtoull(series_label(task->wait, "id"), NULL, 10));
        json_number(out, "waits", growth_count(task->wait->histogram));
        json_seconds(out, "wait_seconds", (uint64_t)(task->wait->histogram->sum_ns / NS_PER_US));
        json_seconds(out, "oncpu_seconds", task->oncpu_ns / NS_PER_US);
        buf_putc(out, '}');
    }
    buf_puts(out, by != REPORT_BY_CGROUP ? "]}\n" : "}\n");
}
