/* SPDX-License-Identifier: MIT */
#include "exporter/commands/report/print.h"

#include <inttypes.h>

#include "exporter/base/clock.h"
#include "exporter/base/util.h"
#include "exporter/commands/report/duration.h"
#include "exporter/commands/report/growth.h"
#include "exporter/commands/report/octaves.h"

#define VICTIMS_SHOWN 10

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

/*
 * Sorts series by their time, longest first. With a `cgroup`, it lists only that cgroup's series. The list ends at the
 * first entry whose `ns` is 0, and belongs to the later snapshot.
 */
static struct ranked_series *rank(const struct printer *printer, const struct series *first, bool are_histograms,
                                  const char *cgroup)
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
        if (!cgroup || streq(growth_label(series, "cgroup"), cgroup))
            list[n++] = (struct ranked_series){are_histograms ? series->histogram->sum_ns : series->value, series};
    qsort(list, n, sizeof(*list), longest_first);
    return list;
}

/* Draws one histogram per series. Its title has the value of `label`, and the task's name if the series has one. */
static void print_each(const struct printer *printer, const char *title, const char *name, const char *label)
{
    const struct series *first = growth_of(printer->later, printer->earlier, name);

    for (const struct ranked_series *one = rank(printer, first, true, NULL); one->ns > 0; one++) {
        const char *comm = growth_label(one->series, "comm");
        struct octaves octaves = {0};

        octaves_add(&octaves, one->series->histogram);
        buf_printf(printer->out, "\n%s %s%s%s", title, growth_label(one->series, label), *comm ? " " : "", comm);
        octaves_print(printer->out, &octaves);
    }
}

/* Lists one cgroup's causes, culprits or kernel threads, leaving out those below 0.5% of its wait, `whole_ns`. */
static void print_shares(const struct printer *printer, const struct series *first, const char *cgroup,
                         const char *label, uint64_t whole_ns)
{
    for (const struct ranked_series *one = rank(printer, first, false, cgroup);
         one->ns > 0 && one->ns >= whole_ns / 200; one++)
        buf_printf(printer->out, "    %-8s %3.0f%% %9s  %s\n", label, 100 * (double)one->ns / (double)whole_ns,
                   duration_ns(one->ns).text, growth_label(one->series, label));
}

static void print_victims(const struct printer *printer)
{
    const struct series *waits = growth_of(printer->later, printer->earlier, "sched_cgroup_runqueue_wait_seconds");
    const struct series *causes = growth_of(printer->later, printer->earlier, "sched_cgroup_wait_cause_seconds_total");
    const struct series *culprits =
        growth_of(printer->later, printer->earlier, "sched_cgroup_wait_culprit_seconds_total");
    const struct series *threads =
        growth_of(printer->later, printer->earlier, "sched_cgroup_wait_kernel_seconds_total");
    const struct ranked_series *victims = rank(printer, waits, true, NULL);

    if (victims->ns > 0)
        buf_puts(printer->out, "\nWho waited longest, and why\n");
    for (const struct ranked_series *one = victims; one->ns > 0 && one < victims + VICTIMS_SHOWN; one++) {
        const char *cgroup = growth_label(one->series, "cgroup");

        buf_printf(printer->out, "  %s: %s in %" PRIu64 " waits\n", cgroup, duration_ns(one->ns).text,
                   growth_count(one->series->histogram));
        print_shares(printer, causes, cgroup, "cause", one->ns);
        print_shares(printer, culprits, cgroup, "culprit", one->ns);
        print_shares(printer, threads, cgroup, "thread", one->ns);
    }
}

static uint64_t value_of(const struct series *first, const char *cgroup)
{
    for (const struct series *series = first; series; series = series->next)
        if (streq(growth_label(series, "cgroup"), cgroup))
            return series->value;
    return 0;
}

/* Interrupts take a little from everyone who runs, so a loss below 1% of a cgroup's time on a CPU is left out. */
static void print_interrupted(const struct printer *printer)
{
    const struct series *lost = growth_of(printer->later, printer->earlier, "sched_cgroup_interrupted_seconds_total");
    const struct series *oncpu = growth_of(printer->later, printer->earlier, "sched_cgroup_oncpu_seconds_total");
    unsigned shown = 0;

    for (const struct ranked_series *one = rank(printer, lost, false, NULL); one->ns > 0 && shown < VICTIMS_SHOWN;
         one++) {
        const char *cgroup = growth_label(one->series, "cgroup");
        uint64_t oncpu_ns = value_of(oncpu, cgroup);

        if (oncpu_ns == 0 || one->ns < oncpu_ns / 100)
            continue;
        if (shown++ == 0)
            buf_puts(printer->out, "\nWho lost time while on a CPU\n");
        buf_printf(printer->out, "  %s: %s to %s, %.0f%% of its %s on a CPU\n", cgroup, duration_ns(one->ns).text,
                   growth_label(one->series, "by"), 100 * (double)one->ns / (double)oncpu_ns,
                   duration_ns(oncpu_ns).text);
    }
}

static void print_throttled(const struct printer *printer)
{
    const struct series *held = growth_of(printer->later, printer->earlier, "sched_cgroup_throttled_seconds_total");
    const struct ranked_series *victims = rank(printer, held, false, NULL);

    if (victims->ns > 0)
        buf_puts(printer->out, "\nWho was held by a CPU quota\n");
    for (const struct ranked_series *one = victims; one->ns > 0 && one < victims + VICTIMS_SHOWN; one++)
        buf_printf(printer->out, "  %s: %s\n", growth_label(one->series, "cgroup"), duration_ns(one->ns).text);
}

static void print_counts(const struct printer *printer, const char *title, const char *name, const char *label)
{
    const struct series *first = growth_of(printer->later, printer->earlier, name);

    for (const struct ranked_series *one = rank(printer, first, false, NULL); one->ns > 0; one++)
        buf_printf(printer->out, "\n%s %s: %" PRIu64 "\n", title, growth_label(one->series, label), one->ns);
}

/* A wait or a call enters a histogram only when it ends, so list those that have been going on for a second or more. */
static void print_stuck(const struct printer *printer, const char *title, const char *name, const char *label)
{
    const struct series *first = growth_of(printer->later, printer->earlier, name);

    for (const struct ranked_series *one = rank(printer, first, false, NULL); one->ns >= NS_PER_SECOND; one++)
        buf_printf(printer->out, "\n%s%s: %s so far\n", title, growth_label(one->series, label),
                   duration_ns(one->ns).text);
}

void report_print(struct buf *out, const struct options *options, struct snapshot *later,
                  const struct snapshot *earlier, uint64_t elapsed_ns)
{
    const struct printer printer = {out, later, earlier};

    buf_printf(out, "Measured for %s\n", duration_ns(elapsed_ns).text);
    print_total(&printer, "Run-queue wait", "sched_runqueue_wait_seconds", true);
    print_total(&printer, "Held by a CPU quota", "sched_throttled_seconds", false);
    print_total(&printer, "On a CPU", "sched_oncpu_seconds", true);
    print_total(&printer, "Off the CPU", "sched_offcpu_seconds", true);
    print_total(&printer, "Softirqs", "sched_softirq_duration_seconds", false);
    print_total(&printer, "Interrupt handlers", "sched_hardirq_duration_seconds", false);
    print_each(&printer, "Calls of", "sched_function_duration_seconds", "probe");
    print_counts(&printer, "Hits of", "sched_probe_hits_total", "probe");
    print_each(&printer, options->report_by == REPORT_BY_PID ? "Run-queue wait of pid" : "Run-queue wait of tid",
               "report_task_wait_seconds", "id");
    print_victims(&printer);
    print_interrupted(&printer);
    print_throttled(&printer);
    print_stuck(&printer, "Still waiting for a CPU", "sched_runqueue_oldest_wait_seconds", "");
    print_stuck(&printer, "Still waiting in ", "sched_cgroup_runqueue_oldest_wait_seconds", "cgroup");
    print_stuck(&printer, "Still in a call of ", "sched_function_oldest_call_seconds", "probe");
    print_counts(&printer, "Samples lost as", "sched_exporter_dropped_total", "reason");
}
