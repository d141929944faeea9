/* SPDX-License-Identifier: MIT */
#include "exporter/collectors/sched/runqueues.h"

#include <bpf/bpf.h>
#include <sys/param.h>

#include "exporter/base/util.h"
#include "exporter/loader/rows.h"

int runqueues_init(struct runqueues *runqueues, const struct object *object, int link_fd)
{
    *runqueues = (struct runqueues){.object = object, .link_fd = link_fd};
    runqueues->running = calloc(object->n_cpus, sizeof(*runqueues->running));
    return runqueues->running ? 0 : -ENOMEM;
}

void runqueues_free(struct runqueues *runqueues)
{
    free(runqueues->running);
}

static const struct sched_cpu *row_of(const struct runqueues *runqueues, unsigned cpu)
{
    return rows_on_cpu(runqueues->object, runqueues->object->rows, cpu);
}

/* Gives the task the wait that it has had since a scan first saw it. */
static void time_unstamped(struct runqueues *runqueues, const struct unstamped_list *earlier, struct runnable *waiter,
                           uint64_t now_ns)
{
    struct unstamped task = {waiter->task.tid, waiter->switches, now_ns};
    uint64_t task_clock_ns = now_ns - counter_read(&row_of(runqueues, waiter->cpu)->taken_ns);

    for (size_t i = 0; i < earlier->n; i++)
        if (earlier->items[i].tid == task.tid && earlier->items[i].switches == task.switches)
            task.since_ns = earlier->items[i].since_ns;
    if (runqueues->unstamped.n < UNSTAMPED_MAX)
        runqueues->unstamped.items[runqueues->unstamped.n++] = task;
    waiter->wait_ns = now_ns - task.since_ns;
    waiter->part = (struct wait_part){task_clock_ns - waiter->wait_ns, task_clock_ns, .cpu = waiter->cpu};
}

/* Returns whether the task is a waiter to visit. */
static bool take_runnable(struct runqueues *runqueues, const struct unstamped_list *earlier, struct runnable *runnable,
                          uint64_t now_ns)
{
    if (runnable->cpu >= runqueues->object->n_cpus)
        return false;
    if (runnable->kind == RUNNABLE_READER) {
        runqueues->own_pid = runnable->task.pid;
        runqueues->own_slot = runnable->task.slot;
        runqueues->sees_steal |= runnable->sees_steal;
    }
    if (runnable->kind == RUNNABLE_READER || runnable->kind == RUNNABLE_RUNNING)
        runqueues->running[runnable->cpu] = runnable->task;
    if (runnable->kind == RUNNABLE_UNSTAMPED)
        time_unstamped(runqueues, earlier, runnable, now_ns);
    return runnable->wait_ns > 0;
}

int runqueues_scan(struct runqueues *runqueues, uint64_t now_ns, waiter_visitor *visit, void *context)
{
    const struct unstamped_list earlier = runqueues->unstamped;
    AUTO_CLOSE int fd = bpf_iter_create(runqueues->link_fd);
    struct runnable records[256];
    size_t held = 0;
    ssize_t len;

    runqueues->unstamped.n = 0;
    memset(runqueues->running, 0, runqueues->object->n_cpus * sizeof(*runqueues->running));

    /* A read ends where the kernel's buffer does, which may be inside a record. */
    while ((len = read(fd, (char *)records + held, sizeof(records) - held)) > 0) {
        size_t n = (held + (size_t)len) / sizeof(*records);

        for (size_t i = 0; i < n; i++)
            if (take_runnable(runqueues, &earlier, &records[i], now_ns))
                visit(context, &records[i]);
        held = (held + (size_t)len) % sizeof(*records);
        memmove(records, records + n, held);
    }
    return len < 0 ? -errno : 0;
}

struct hold runqueues_current_slice(const struct runqueues *runqueues, unsigned cpu, uint64_t until_ns)
{
    const struct sched_cpu *row = row_of(runqueues, cpu);
    const struct task_note *task = &runqueues->running[cpu];
    uint64_t since_ns = counter_read(&row->slice_since_ns);

    /* A CPU that has not switched since measuring began has had one task all along. */
    if (since_ns >= *runqueues->object->measuring_since_ns &&
        __atomic_load_n(&row->running_tid, __ATOMIC_RELAXED) != task->tid)
        return (struct hold){0};
    since_ns -= MIN(counter_read(&row->taken_ns), since_ns);
    /* A migration may have logged its first part. */
    since_ns = MAX(since_ns, counter_read(&row->holds[counter_read(&row->latest_hold) % HOLDS].until_ns));
    return (struct hold){until_ns, (__u32)MIN((until_ns - MIN(since_ns, until_ns)) >> HOLD_UNIT_SHIFT, UINT32_MAX),
                         *task};
}
