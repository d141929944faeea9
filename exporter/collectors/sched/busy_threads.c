/* SPDX-License-Identifier: MIT */
#include "exporter/collectors/sched/busy_threads.h"

#include <sys/param.h>

#include "exporter/base/clock.h"
#include "exporter/base/util.h"
#include "exporter/collectors/sched/holders.h"
#include "exporter/loader/rows.h"

/* How many slices a tick looks at, on all CPUs together and on each one. */
#define SAMPLES 2048
#define SAMPLES_PER_CPU_MIN 8
#define SAMPLES_PER_CPU_MAX 64

struct sample {
    struct task_note task;
    bool is_long;
    uint64_t ns;
};

int busy_threads_open(struct busy_threads *threads, struct history *history, const struct cgroup_slots *slots,
                      const struct runqueues *runqueues)
{
    *threads = (struct busy_threads){history, slots, runqueues};
    threads->read_by_cpu = calloc(runqueues->object->n_cpus, sizeof(*threads->read_by_cpu));
    threads->newest_pid_by_slot = calloc(slots->n_slots + 1, sizeof(*threads->newest_pid_by_slot));
    return threads->read_by_cpu && threads->newest_pid_by_slot ? 0 : -ENOMEM;
}

void busy_threads_close(struct busy_threads *threads)
{
    free(threads->read_by_cpu);
    free(threads->newest_pid_by_slot);
}

/* Takes the part of a slice that lies after `since_ns`, to stand for `weight` such slices. */
static void add_sample(struct buf *samples, const struct hold *hold, uint64_t since_ns, uint64_t weight)
{
    uint64_t length_ns = hold_length_ns(hold);
    struct sample sample = {hold->task, length_ns >= LONG_SLICE_NS};

    if (hold->task.tid == 0 || hold->until_ns <= since_ns)
        return;
    sample.ns = weight * (sample.is_long ? MIN(length_ns, hold->until_ns - since_ns) : HOLD_SAMPLE_NS);
    buf_put(samples, &sample, sizeof(sample));
}

static void sample_cpu(struct busy_threads *threads, unsigned cpu, uint64_t now_ns, struct buf *samples)
{
    const struct object *object = threads->runqueues->object;
    const struct sched_cpu *row = rows_on_cpu(object, object->rows, cpu);
    struct log_position *read = &threads->read_by_cpu[cpu];
    uint64_t latest = __atomic_load_n(&row->latest_hold, __ATOMIC_ACQUIRE);
    uint64_t until_ns = now_ns - counter_read(&row->taken_ns);
    uint64_t since_ns = MAX(read->until_ns, until_ns - NS_PER_SECOND - SCANNED_SLICE_NS);
    uint64_t n_wanted = MIN(MAX(SAMPLES / object->n_cpus_online, SAMPLES_PER_CPU_MIN), SAMPLES_PER_CPU_MAX);
    /* The entry that was the latest may have been extended since. An odd stride does not lock on to a pair of tasks. */
    uint64_t n_new = MIN(latest - read->index + 1, HOLDS - 2), stride = n_new / n_wanted | 1;
    struct hold current = runqueues_current_slice(threads->runqueues, cpu, until_ns);

    for (uint64_t age = 0; age < n_new; age += stride)
        add_sample(samples, &row->holds[(latest - age) % HOLDS], since_ns, stride);
    if (hold_length_ns(&current) >= LONG_SLICE_NS)
        add_sample(samples, &current, since_ns, 1);
    /* A slice that no scan has seen is taken from the log, once it has ended. */
    if (current.until_ns == 0)
        until_ns = MIN(until_ns, runqueues_unlogged_since(threads->runqueues, cpu));
    *read = (struct log_position){latest, MAX(until_ns, since_ns)};
}

static int compare_samples(const void *a, const void *b)
{
    const struct task_note *one = &((const struct sample *)a)->task, *other = &((const struct sample *)b)->task;

    return one->slot - other->slot ?: strncmp(one->comm, other->comm, sizeof(one->comm));
}

/* Pids rise until they wrap, so a process with a higher one than any before is new. */
static bool is_new_work(uint32_t *newest_pid, uint32_t pid)
{
    if (pid == 0 || (pid <= *newest_pid && pid > *newest_pid / 2))
        return false;

    bool is_newer = pid > *newest_pid && *newest_pid != 0;
    *newest_pid = pid;
    return is_newer;
}

static void put_slot(struct busy_threads *threads, const struct sample *samples, size_t n)
{
    const struct cgroup_name *name = cgroup_slots_name(threads->slots, samples->task.slot);
    uint64_t ns = 0;
    uint32_t newest_pid = 0;

    if (!name)
        return;

    struct activity activity = {SUBJECT_CGROUP, history_word(threads->history, name->identity->fields[FIELD_CGROUP])};
    for (const struct sample *one = samples; one < samples + n; one++) {
        ns += one->ns;
        newest_pid = MAX(newest_pid, one->is_long ? one->task.pid : 0);
        if (one + 1 < samples + n && compare_samples(one, one + 1) == 0)
            continue;
        tally_add(TALLIES(activity.threads), history_word(threads->history, task_note_comm(&one->task).text),
                  ns / NS_PER_US);
        activity.figures.sampled_us += ns / NS_PER_US;
        ns = 0;
    }
    activity.figures.ticks_with_new_work = is_new_work(&threads->newest_pid_by_slot[name->slot], newest_pid);
    history_put(threads->history, &activity);
}

void busy_threads_tick(struct busy_threads *threads, uint64_t now_ns)
{
    AUTO_BUF list = {0};

    for (unsigned cpu = 0; threads->slots->n_slots > 0 && cpu < threads->runqueues->object->n_cpus; cpu++)
        sample_cpu(threads, cpu, now_ns, &list);

    struct sample *samples = (struct sample *)list.data;
    size_t n = list.len / sizeof(*samples);
    if (n > 0)
        qsort(samples, n, sizeof(*samples), compare_samples);
    for (size_t first = 0, next = 0; first < n; first = next) {
        while (next < n && samples[next].task.slot == samples[first].task.slot)
            next++;
        put_slot(threads, &samples[first], next - first);
    }
}
