/* SPDX-License-Identifier: MIT */
#include "exporter/loader/object_stats.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <sys/param.h>

#include "exporter/base/util.h"
#include "exporter/loader/rows.h"

static const struct metric runs = {METRIC_COUNTER, "sched_exporter_bpf_runs_total", "Runs of a BPF program."};
static const struct metric run_time = {METRIC_COUNTER, "sched_exporter_bpf_run_seconds_total",
                                       "Time spent in a BPF program, as the kernel counts it."};

static const char *const drop_reason_names[N_DROP_REASONS] = {
    [DROP_CLOCK_BACKWARDS] = "clock_backwards",
    [DROP_THREAD_TABLE_FULL] = "thread_table_full",
    [DROP_UNPAIRED] = "unpaired",
    [DROP_LOST_ENTRY] = "lost_entry",
    [DROP_LOST_RETURN] = "lost_return",
    [DROP_TOO_DEEP] = "too_deep",
    [DROP_STACK_LOST] = "stack_lost",
    [DROP_REPORT_TABLE_FULL] = "report_table_full",
};

/* What the kernel has counted for all programs of one name: the object's, and the collector's copies of it. */
struct program_totals {
    uint64_t runs, run_ns, skipped;
};

static void add_program(struct program_totals *totals, int fd)
{
    struct bpf_prog_info info;
    __u32 size = sizeof(info);

    memset(&info, 0, sizeof(info));
    bpf_obj_get_info_by_fd(fd, &info, &size);
    totals->runs += info.run_cnt;
    totals->run_ns += info.run_time_ns;
    totals->skipped += info.recursion_misses;
}

static struct program_totals program_totals(const struct object *object, const struct bpf_program *program)
{
    struct program_totals totals = {0};

    if (bpf_program__autoload(program))
        add_program(&totals, bpf_program__fd(program));
    for (const struct kept_fd *kept = object->fds; kept < object->fds + object->n_fds; kept++)
        if (kept->copy_of == program)
            add_program(&totals, kept->fd);
    return totals;
}

void object_count_losses(const struct object *object, struct health *health)
{
    const struct drops *drops = object->rows;
    struct bpf_program *program;
    uint64_t skipped = 0;

    if (!drops)
        return;
    for (unsigned reason = 0; reason < N_DROP_REASONS; reason++)
        if (object->drop_reasons & 1U << reason)
            health_loss(health, drop_reason_names[reason])->count = rows_sum(object, &drops->count[reason]);
    health_loss(health, "cpu_table_full")->count = object_count_rowless(object);

    /* The kernel skips a program that is already running on that CPU. */
    bpf_object__for_each_program (program, *object->skeleton->obj)
        skipped += program_totals(object, program).skipped;
    struct loss *recursion = health_loss(health, "recursion");
    recursion->count = MAX(recursion->count, skipped);
}

void object_collect_stats(const struct object *object, struct snapshot *snapshot)
{
    struct bpf_program *program;

    if (!object->skeleton)
        return;
    bpf_object__for_each_program (program, *object->skeleton->obj) {
        struct program_totals totals = program_totals(object, program);
        const struct labels *labels = snapshot_label(snapshot, NULL, "program", bpf_program__name(program));

        snapshot_add(snapshot, &runs, labels, totals.runs);
        snapshot_add(snapshot, &run_time, labels, totals.run_ns);
    }
}

int object_enable_stats(struct error *error)
{
    int fd = bpf_enable_stats(BPF_STATS_RUN_TIME);

    if (fd < 0)
        return error_set(error, fd, "cannot switch on BPF statistics: %s; --bpf.stats needs CAP_SYS_ADMIN",
                         strerror(-fd));
    return fd;
}

const char *object_libbpf_version(void)
{
    return libbpf_version_string();
}
