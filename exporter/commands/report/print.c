/* SPDX-License-Identifier: MIT */
#include "exporter/commands/report/print.h"

#include <inttypes.h>
#include <sys/param.h>

#include "exporter/base/clock.h"
#include "exporter/base/util.h"
#include "exporter/commands/report/growth.h"

#define BAR_WIDTH 40
#define FIRST_LOG2 (-20)
#define N_OCTAVES 38
#define VICTIMS_SHOWN 10

struct printer {
    struct buf *out;
    struct snapshot *later;
    const struct snapshot *earlier;
};

/* Counts by power of two of a second. The first holds all that is shorter too, and `top` all that is longer. */
struct octaves {
    uint64_t counts[N_OCTAVES];
    uint64_t count, sum_ns;
    size_t top;
};

struct duration_text {
    char text[24];
};

static struct duration_text duration(double seconds)
{
    static const char *const units[] = {"s", "ms", "us", "ns"};
    struct duration_text result;
    size_t unit = 0;

    for (; seconds < 0.9995 && seconds > 0 && unit + 1 < ARRAY_SIZE(units); unit++)
        seconds *= 1000;
    snprintf(result.text, sizeof(result.text), seconds < 999.5 ? "%.3g %s" : "%.0f %s", seconds, units[unit]);
    return result;
}

static struct duration_text duration_ns(uint64_t ns)
{
    return duration((double)ns / 1e9);
}

static void octaves_add(struct octaves *octaves, const struct histogram *histogram)
{
    const struct histogram_layout *layout = histogram->layout;
    size_t step = (size_t)1 << layout->schema;

    for (size_t i = 0; i < layout->n_buckets; i++) {
        int log2 = layout->floor_log2 + (int)((i + step - 1) / step);

        octaves->top = (size_t)MAX(log2 - FIRST_LOG2, 0);
        octaves->counts[octaves->top] += histogram->buckets[i];
        octaves->count += histogram->buckets[i];
    }
    octaves->sum_ns += histogram->sum_ns;
}

static void print_octaves(struct buf *out, const struct octaves *octaves)
{
    size_t first = 0, end = N_OCTAVES;
    uint64_t most = 1;

    buf_printf(out, ": %" PRIu64 " samples", octaves->count);
    if (octaves->count > 0)
        buf_printf(out, ", %s in all, %s on average", duration_ns(octaves->sum_ns).text,
                   duration_ns(octaves->sum_ns / octaves->count).text);
    buf_putc(out, '\n');

    while (first < end && octaves->counts[first] == 0)
        first++;
    while (first < end && octaves->counts[end - 1] == 0)
        end--;
    for (size_t i = first; i < end; i++)
        most = MAX(most, octaves->counts[i]);
    for (size_t i = first; i < end; i++) {
        double bound = histogram_bound(FIRST_LOG2 + (int)i);
        int bar = (int)((octaves->counts[i] * BAR_WIDTH + most - 1) / most);

        buf_printf(out, "%10s -> %-8s : %-10" PRIu64 " |%-*.*s|\n", i > 0 ? duration(bound / 2).text : "0",
                   i < octaves->top ? duration(bound).text : "longer", octaves->counts[i], BAR_WIDTH, bar,
                   "****************************************");
    }
}

static void print_total(const struct printer *printer, const char *title, const char *name, bool even_if_empty)
{
    const struct series *first = growth_of(printer->later, printer->earlier, name);
    struct octaves octaves = {0};

    for (const struct series *series = first; series; series = series->next)
        octaves_add(&octaves, series->histogram);
    if (first && (octaves.count > 0 || even_if_empty)) {
        buf_printf(printer->out, "\n%s", title);
        print_octaves(printer->out, &octaves);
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

/* The series that grew, of one cgroup unless that is NULL, the most first. Ends with one that has no time. */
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

/* One histogram for each series, under its `label` and the task's name if it has one. */
static void print_each(const struct printer *printer, const char *title, const char *name, const char *label)
{
    const struct series *first = growth_of(printer->later, printer->earlier, name);

    for (const struct ranked_series *one = rank(printer, first, true, NULL); one->ns > 0; one++) {
        const char *comm = growth_label(one->series, "comm");
        struct octaves octaves = {0};

        octaves_add(&octaves, one->series->histogram);
        buf_printf(printer->out, "\n%s %s%s%s", title, growth_label(one->series, label), *comm ? " " : "", comm);
        print_octaves(printer->out, &octaves);
    }
}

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
    const struct series *held = growth_of(printer->later, printer->earlier, "sched_cgroup_throttled_seconds_total");
    const struct ranked_series *victims = rank(printer, waits, true, NULL);

    if (victims->ns > 0)
        buf_puts(printer->out, "\nWho waited longest, and why\n");
    for (const struct ranked_series *one = victims; one->ns > 0 && one < victims + VICTIMS_SHOWN; one++) {
        const char *cgroup = growth_label(one->series, "cgroup");

        buf_printf(printer->out, "  %s: %s in %" PRIu64 " waits\n", cgroup, duration_ns(one->ns).text,
                   growth_count(one->series->histogram));
        print_shares(printer, causes, cgroup, "cause", one->ns);
        print_shares(printer, culprits, cgroup, "culprit", one->ns);
    }

    victims = rank(printer, held, false, NULL);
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

/* What has not ended is in no histogram. */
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
    print_stuck(&printer, "Still waiting for a CPU", "sched_runqueue_oldest_wait_seconds", "");
    print_stuck(&printer, "Still waiting in ", "sched_cgroup_runqueue_oldest_wait_seconds", "cgroup");
    print_stuck(&printer, "Still in a call of ", "sched_function_oldest_call_seconds", "probe");
    print_counts(&printer, "Samples lost as", "sched_exporter_dropped_total", "reason");
}
