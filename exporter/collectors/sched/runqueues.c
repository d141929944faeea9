/* SPDX-License-Identifier: MIT */
#include "exporter/collectors/sched/runqueues.h"

#include <bpf/bpf.h>
#include <sys/param.h>

#include "exporter/base/clock.h"
#include "exporter/base/util.h"
#include "exporter/loader/rows.h"

/* Where nothing starves, a scan still finds the exporter's own slot, whether there is steal, and a new cpu.idle. */
#define SCAN_PERIOD_NS (60 * NS_PER_SECOND)
#define BUSY_STEPS 64

int runqueues_init(struct runqueues *runqueues, const struct object *object, const struct thread_sweep *threads,
                   int link_fd)
{
    *runqueues = (struct runqueues){object, threads, link_fd};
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

static bool has_long_wait(const struct runqueues *runqueues, uint64_t measuring_since_ns, uint64_t now_ns)
{
    const volatile struct thread *entries = runqueues->threads->entries;

    for (size_t i = 0; i < runqueues->threads->n_entries; i++) {
        uint64_t since_ns = entries[i].wait_since_ns;

        if (since_ns >= measuring_since_ns && since_ns + STALL_MIN_NS <= now_ns && entries[i].owner.tid != 0)
            return true;
    }
    return false;
}

/* A task can starve only on a CPU that is never idle. The thread table misses it if its waking was not reported. */
static bool was_idle_lately(const struct sched_cpu *row)
{
    uint64_t latest = counter_read(&row->run_since_ns) >> RING_STEP_SHIFT;

    for (uint64_t age = 1; age <= BUSY_STEPS; age++)
        if (__atomic_load_n(&row->ring.steps[(latest - age) % RING_STEPS], __ATOMIC_RELAXED) == SLOT_IDLE)
            return true;
    return false;
}

static bool has_busy_cpu(const struct runqueues *runqueues, uint64_t measuring_since_ns, uint64_t now_ns)
{
    for (unsigned cpu = 0; cpu < runqueues->object->n_cpus; cpu++) {
        const struct sched_cpu *row = row_of(runqueues, cpu);
        uint64_t since_ns = counter_read(&row->slice_since_ns);
        uint32_t tid = since_ns < measuring_since_ns ? runqueues->running[cpu].tid
                                                     : __atomic_load_n(&row->running_tid, __ATOMIC_RELAXED);

        if (tid != 0 && (since_ns + SCANNED_SLICE_NS <= now_ns || !was_idle_lately(row)))
            return true;
    }
    return false;
}

static bool needs_scan(struct runqueues *runqueues, uint64_t now_ns)
{
    uint64_t measuring_since_ns = object_measuring_since(runqueues->object), earlier = runqueues->n_without_entry;

    runqueues->n_without_entry =
        rows_sum(runqueues->object, &row_of(runqueues, 0)->drops.count[DROP_THREAD_TABLE_FULL]);
    if (runqueues->scanned_ns == 0 || now_ns - runqueues->scanned_ns >= SCAN_PERIOD_NS)
        return true;
    return measuring_since_ns != MEASURING_OFF &&
           (runqueues->scanned_ns < measuring_since_ns + NS_PER_SECOND || runqueues->unstamped.n > 0 ||
            runqueues->n_without_entry != earlier || has_busy_cpu(runqueues, measuring_since_ns, now_ns) ||
            has_long_wait(runqueues, measuring_since_ns, now_ns));
}

static int read_iterator(struct runqueues *runqueues, uint64_t now_ns, waiter_visitor *visit, void *context)
{
    const struct unstamped_list earlier = runqueues->unstamped;
    AUTO_CLOSE int fd = bpf_iter_create(runqueues->link_fd);
    struct runnable records[256];
    size_t held = 0;
    ssize_t len;

    runqueues->unstamped.n = 0;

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

int runqueues_scan(struct runqueues *runqueues, uint64_t now_ns, waiter_visitor *visit, void *context)
{
    bool is_needed = needs_scan(runqueues, now_ns);

    memset(runqueues->running, 0, runqueues->object->n_cpus * sizeof(*runqueues->running));
    if (!is_needed)
        return 0;

    int r = read_iterator(runqueues, now_ns, visit, context);
    runqueues->scanned_ns = r == 0 ? now_ns : 0;
    return r;
}

uint64_t runqueues_unlogged_since(const struct runqueues *runqueues, unsigned cpu)
{
    const struct sched_cpu *row = row_of(runqueues, cpu);
    uint64_t since_ns = counter_read(&row->slice_since_ns);

    since_ns -= MIN(counter_read(&row->taken_ns), since_ns);
    /* A migration may have logged its first part. */
    return MAX(since_ns, counter_read(&row->holds[counter_read(&row->latest_hold) % HOLDS].until_ns));
}

struct hold runqueues_current_slice(const struct runqueues *runqueues, unsigned cpu, uint64_t until_ns)
{
    const struct sched_cpu *row = row_of(runqueues, cpu);
    const struct task_note *task = &runqueues->running[cpu];

    /* A CPU that has not switched since measuring began has had one task all along. */
    if (counter_read(&row->slice_since_ns) >= *runqueues->object->measuring_since_ns &&
        __atomic_load_n(&row->running_tid, __ATOMIC_RELAXED) != task->tid)
        return (struct hold){0};

    uint64_t length_ns = until_ns - MIN(runqueues_unlogged_since(runqueues, cpu), until_ns);
    return (struct hold){until_ns, (__u32)MIN(length_ns >> HOLD_UNIT_SHIFT, UINT32_MAX), *task};
}
