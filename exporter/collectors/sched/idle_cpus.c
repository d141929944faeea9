/* SPDX-License-Identifier: MIT */
/*
 * Each CPU's ring says what ran on it in every millisecond of the last four seconds (bpf/sched/ring.h). A CPU counts as
 * idle during a wait if it was so at two instants of it. The task's affinity is as it is now, up to half a second
 * later.
 */
#include "exporter/collectors/sched/idle_cpus.h"

#include <sys/param.h>

#include "exporter/base/clock.h"
#include "exporter/base/file.h"
#include "exporter/base/util.h"
#include "exporter/loader/rows.h"

#define READ_PERIOD_NS (10 * NS_PER_SECOND)
#define SET_SIZE (ID_LIST_MAX / CHAR_BIT)

static void read_list(const char *sysfs, const char *name, cpu_set_t *ret)
{
    struct id_list list = {0};
    AUTO_BUF text = {0};

    if (file_read(&text, "%s/devices/system/cpu/%s", sysfs, name) == 0)
        parse_id_list(text.data, 0, ID_LIST_MAX - 1, &list);
    CPU_ZERO_S(SET_SIZE, ret);
    for (size_t i = 0; i < list.n; i++)
        CPU_SET_S(list.ids[i], SET_SIZE, ret);
}

static void read_lists(void *job)
{
    struct idle_cpus *cpus = job;

    read_list(cpus->sysfs, "online", cpus->job.online);
    read_list(cpus->sysfs, "isolated", cpus->job.isolated);
}

void idle_cpus_open(struct idle_cpus *cpus, const struct runqueues *runqueues, const char *sysfs)
{
    *cpus = (struct idle_cpus){runqueues, sysfs, kernel_sees_our_pids()};
    source_open(&cpus->source, "cpu_lists", read_lists, cpus);
}

void idle_cpus_close(struct idle_cpus *cpus)
{
    source_close(&cpus->source);
}

void idle_cpus_follow(struct idle_cpus *cpus, uint64_t now_ns)
{
    if (now_ns < cpus->due_ns || !source_run(&cpus->source))
        return;
    cpus->lists = cpus->job;
    cpus->due_ns = now_ns + READ_PERIOD_NS;
}

static bool was_idle_at(const struct runqueues *runqueues, unsigned cpu, uint64_t wall_ns)
{
    const struct sched_cpu *row = rows_on_cpu(runqueues->object, runqueues->object->rows, cpu);
    uint64_t at_ns = wall_ns - counter_read(&row->taken_ns), run_since_ns = counter_read(&row->run_since_ns);

    /* An isolated CPU may not have switched since measuring began. */
    if (counter_read(&row->slice_since_ns) < *runqueues->object->measuring_since_ns)
        return runqueues->running[cpu].tid == 0;
    if (at_ns >= run_since_ns)
        return __atomic_load_n(&row->run_culprit, __ATOMIC_RELAXED) == SLOT_IDLE;
    return (run_since_ns - at_ns) >> RING_STEP_SHIFT < RING_STEPS - 1 &&
           __atomic_load_n(&row->ring.steps[(at_ns >> RING_STEP_SHIFT) % RING_STEPS], __ATOMIC_RELAXED) == SLOT_IDLE;
}

static bool was_idle(const struct idle_cpus *cpus, unsigned cpu, const struct example_stall *stall)
{
    uint64_t quarter_ns = MIN(stall->wait_us * NS_PER_US, NS_PER_SECOND) / 4;

    return cpu != stall->cpu && CPU_ISSET_S(cpu, SET_SIZE, cpus->lists.online) &&
           was_idle_at(cpus->runqueues, cpu, stall->at_ns - quarter_ns) &&
           was_idle_at(cpus->runqueues, cpu, stall->at_ns - 3 * quarter_ns);
}

void idle_cpus_judge(const struct idle_cpus *cpus, struct example_stall *stall)
{
    bool is_on_isolated = CPU_ISSET_S(stall->cpu, SET_SIZE, cpus->lists.isolated);
    cpu_set_t allowed[ARRAY_SIZE(cpus->lists.online)];

    stall->kind = STALL_CROWDED;
    if (!cpus->sees_tasks || sched_getaffinity((pid_t)stall->task.tid, SET_SIZE, allowed) < 0)
        return;
    stall->n_allowed_cpus = (uint64_t)CPU_COUNT_S(SET_SIZE, allowed);
    for (unsigned cpu = 0; cpu < cpus->runqueues->object->n_cpus; cpu++) {
        bool is_isolated = CPU_ISSET_S(cpu, SET_SIZE, cpus->lists.isolated);

        /* An idle isolated CPU counts only if the task itself waited on an isolated CPU. */
        if ((is_isolated && !is_on_isolated) || !was_idle(cpus, cpu, stall))
            continue;
        stall->idle_cpu = cpu;
        stall->kind = STALL_CONFINED;
        if (CPU_ISSET_S(cpu, SET_SIZE, allowed)) {
            stall->kind = is_on_isolated ? STALL_ISOLATED : STALL_UNBALANCED;
            return;
        }
    }
}
