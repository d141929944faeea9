/* SPDX-License-Identifier: MIT */
#include "exporter/collectors/sched/evidence.h"

#include <sys/param.h>

#include "exporter/base/clock.h"
#include "exporter/base/util.h"
#include "exporter/loader/rows.h"

#define REALTIME_WAIT_MIN_NS (NS_PER_SECOND / 100)
/* A scraper that comes once a minute sees every one. */
#define REALTIME_WAIT_KEEP_NS (70 * NS_PER_SECOND)

#define LIMIT_WAIT_MIN_NS (NS_PER_SECOND / 200)
#define LIMIT_LOOKS_BACK_NS (NS_PER_SECOND / 20)

int evidence_open(struct evidence *evidence, const struct collector *collector, const struct kernel *kernel,
                  const struct cgroup_slots *slots, const struct runqueues *runqueues)
{
    *evidence = (struct evidence){collector->history, slots, runqueues, kernel_has_field(kernel, "rq", "fair_server")};
    idle_cpus_open(&evidence->idle_cpus, runqueues, collector->options->sysfs);
    evidence->realtime_by_slot = calloc(slots->n_slots + 1, sizeof(*evidence->realtime_by_slot));
    return evidence->realtime_by_slot ? 0 : -ENOMEM;
}

void evidence_close(struct evidence *evidence)
{
    idle_cpus_close(&evidence->idle_cpus);
    free(evidence->realtime_by_slot);
}

static bool is_realtime(const struct task_note *task)
{
    return task->tid != 0 && task->prio <= 100;
}

static struct example_task describe_task(const struct evidence *evidence, const struct task_note *task)
{
    const struct cgroup_name *name = cgroup_slots_name(evidence->slots, task->slot);

    return (struct example_task){history_word(evidence->history, task_note_comm(task).text),
                                 history_word(evidence->history, name ? name->identity->fields[FIELD_CGROUP] : NULL),
                                 task->pid, task->tid, is_realtime(task)};
}

/*
 * A real-time task also waits for a normal one that is in a long system call, and for a CPU to wake up. But only the
 * limit on real-time tasks makes such a wait follow a stretch of real-time work.
 */
static bool shows_realtime_limit(const struct evidence *evidence, const struct listed_stall *stall)
{
    const struct object *object = evidence->runqueues->object;
    const struct holder_search search = {rows_on_cpu(object, object->rows, stall->cpu % object->n_cpus)};
    const struct wait_part before = {stall->from_ns - LIMIT_LOOKS_BACK_NS, stall->from_ns};

    if (!is_realtime(&stall->task) || is_realtime(&stall->holder.task) || stall->wait_ns < LIMIT_WAIT_MIN_NS ||
        (stall->holder.by != HELD_BY_TASK && stall->holder.by != HELD_BY_IDLE))
        return false;

    struct holder earlier = holder_find(&search, &before, LIMIT_LOOKS_BACK_NS);
    return is_realtime(&earlier.task);
}

static void note_realtime_wait(struct evidence *evidence, const struct listed_stall *stall)
{
    const struct realtime_wait *kept = evidence_realtime_wait(evidence, stall->task.slot, clock_now_ns());

    /* A wait of nearly the same length renews it, so that the gauge does not dip while the stalls go on. */
    if (stall->wait_ns >= (kept ? kept->wait_ns - kept->wait_ns / 8 : REALTIME_WAIT_MIN_NS))
        evidence->realtime_by_slot[stall->task.slot] =
            (struct realtime_wait){stall->wait_ns, stall->at_ns, stall->holder.task.slot};
}

static void judge(struct evidence *evidence, const struct listed_stall *stall, struct example_stall *example)
{
    const struct task_note *holder = &stall->holder.task;
    bool is_task = stall->holder.by == HELD_BY_TASK;

    if (shows_realtime_limit(evidence, stall)) {
        example->kind = is_task && evidence->has_fair_server ? STALL_FAIR_SERVER : STALL_REALTIME_LIMIT;
    } else if (!is_task || holder->slot < SLOT_OTHER) {
        example->kind = STALL_PLAIN;
    } else if (holder->slot == stall->task.slot) {
        idle_cpus_judge(&evidence->idle_cpus, example);
    } else if (is_realtime(holder)) {
        example->kind = STALL_BEHIND_REALTIME;
        note_realtime_wait(evidence, stall);
    }
}

void evidence_add(struct evidence *evidence, const struct listed_stall *stall, bool is_ongoing)
{
    struct example_stall example = {
        .wait_us = stall->wait_ns / NS_PER_US,
        .at_ns = stall->at_ns,
        .is_ongoing = is_ongoing,
        .cpu = stall->cpu,
        .held_by = stall->holder.by,
        .held_us = stall->holder.held_ns / NS_PER_US,
        .task = describe_task(evidence, &stall->task),
        .holder = describe_task(evidence, &stall->holder.task),
    };
    struct activity activity = {SUBJECT_CGROUP, example.task.cgroup};

    if (!activity.name)
        activity = (struct activity){SUBJECT_NODE, history_word(evidence->history, NODE_NAME)};
    judge(evidence, stall, &example);
    /* A wait that goes on is seen at each tick. */
    activity_add_stall(&activity, &example, is_ongoing ? MIN(example.wait_us, US_PER_SECOND) : example.wait_us);
    history_put(evidence->history, &activity);
}

void evidence_forget_slot(struct evidence *evidence, unsigned slot)
{
    for (size_t victim = 0; victim < evidence->slots->n_slots; victim++)
        if (victim == slot || evidence->realtime_by_slot[victim].culprit == slot)
            evidence->realtime_by_slot[victim] = (struct realtime_wait){0};
}

const struct realtime_wait *evidence_realtime_wait(const struct evidence *evidence, unsigned slot, uint64_t now_ns)
{
    const struct realtime_wait *wait = &evidence->realtime_by_slot[slot];

    return wait->wait_ns > 0 && now_ns < wait->at_ns + REALTIME_WAIT_KEEP_NS ? wait : NULL;
}
