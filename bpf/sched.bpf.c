/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/*
 * The programs of the sched collector. A thread is always in one of three states: blocked, waiting for a CPU, or on
 * one. A wakeup moves it from blocked to waiting (sched/wake.h), and a context switch moves it on or off a CPU
 * (sched/switch.h, sched/short_path.h). Each thread's entry holds the times of those moves. When a state ends, its
 * length goes into a histogram, and a wait is also split over what held the CPU meanwhile (sched/wait.h).
 *
 * The scheduler's tracepoints fire with interrupts off, so a CPU's row of counters needs no atomics.
 */
#include "bpf/sched/runnable.h"
#include "bpf/sched/short_path.h"
#include "bpf/sched/wake.h"

SEC("tp_btf/sched_switch")
int sched_switch(const __u64 *args)
{
    switch_tasks(args);
    return 0;
}

/* A program's name is a label value that users rely on, so this one keeps the name of the later tracepoint. */
SEC("tp_btf/sched_waking")
int sched_wakeup(const __u64 *args)
{
    const struct task_struct *task = (void *)args[0];

    if (LIKELY(is_measuring() && task->pid != 0))
        wake(task);
    return 0;
}

SEC("tp_btf/sched_wakeup_new")
int sched_wakeup_new(const __u64 *args)
{
    if (is_measuring())
        wake_new((void *)args[0]);
    return 0;
}

/* The entry of a task that is in a wait whose start can be trusted, or NULL. */
static __always_inline struct thread *thread_in_wait(const struct task_struct *task)
{
    struct thread *thread = thread_find(task->pid);

    return thread && !task->on_cpu && is_current(thread->wait_since_ns) && thread_was_seen_leaving(thread, task)
               ? thread
               : NULL;
}

SEC("tp_btf/sched_migrate_task")
int sched_migrate(const __u64 *args)
{
    const struct task_struct *task = (void *)args[0];
    struct thread *thread = thread_in_wait(task);
    __u32 destination = (__u32)args[1];

    if (!thread || task_cpu(task) == destination)
        return 0;

    /*
     * A task that is on no queue is being woken, and has waited nowhere yet. For the filter, a wait belongs to the
     * CPU that ends it.
     */
    bool is_queued = task->on_rq;
    __u64 now_ns = is_queued ? bpf_ktime_get_ns() : thread->blamed_until_ns;
    if (is_queued && FILTER_PASSES_CPU(destination) && filter_passes_task(task)) {
        __u32 account = account_of(task, thread);
        struct wait_part longest;

        wait_settle(thread, task, victim_of(task, account, priority_of(task, account)), now_ns, &longest);
        slot_row_done(account_slot(account));
        earlier_part_save(task, &longest);
        hold_log_current(task, &longest);
    }
    thread->taken_mark = taken_now(destination, task, now_ns);
    throttle_mark_destination(thread, task, destination, now_ns);
    return 0;
}

/*
 * Priority inheritance is about to change a task's priority. If it is waiting, that wait ends here and another begins.
 * Otherwise the time that it spent throttled or at a low priority would count as a real-time task's wait.
 */
SEC("tp_btf/sched_pi_setprio")
int sched_inherit(const __u64 *args)
{
    const struct task_struct *task = (void *)args[0];
    struct thread *thread = thread_in_wait(task);
    struct sched_cpu *here = this_cpu(), *cpu = array_at(&cpus, task_cpu(task));
    __u64 now_ns = bpf_ktime_get_ns();

    if (!thread || !here || !cpu || thread->blamed_until_ns > now_ns)
        return 0;

    if (FILTER_PASSES_CPU(task_cpu(task)) && filter_passes_task(task)) {
        __u32 account = account_of(task, thread);
        enum priority priority = priority_of(task, account);
        struct wait_part whole;

        clock_measure_wait(thread, task, cpu, now_ns, &whole);
        hold_log_current(task, &whole);
        wait_settle_last(here, thread, task, victim_of(task, account, priority), now_ns);
        wait_count(here, thread, task, slot_row(here, account_slot(account)), priority, now_ns);
        slot_row_done(account_slot(account));
    }
    earlier_part_forget(task);
    wait_begin(thread, task, now_ns, taken_now(task_cpu(task), task, now_ns));

    const struct task_struct *donor = (void *)args[1];
    if (donor && donor->prio < MAX_RT_PRIO)
        thread->queue = 0; /* no quota holds a real-time task */
    return 0;
}

/* This pair is loaded only when the softirq collector, which does the same, is off. */
SEC("tp_btf/softirq_entry")
int sched_soft_in(const __u64 *args)
{
    if (UNLIKELY(interrupt_enter(INTERRUPT_SOFT)))
        count_unpaired_interrupt();
    return 0;
}

SEC("tp_btf/softirq_exit")
int sched_soft_out(const __u64 *args)
{
    interrupt_leave(INTERRUPT_SOFT);
    return 0;
}

SEC("tp_btf/irq_handler_entry")
int sched_hard_in(const __u64 *args)
{
    if (UNLIKELY(interrupt_enter(INTERRUPT_HARD)))
        count_unpaired_interrupt();
    return 0;
}

SEC("tp_btf/irq_handler_exit")
int sched_hard_out(const __u64 *args)
{
    interrupt_leave(INTERRUPT_HARD);
    return 0;
}

/* The level of config.top_cgroup_id if that is a cgroup's ancestor, or else ~0. */
static __always_inline __u64 level_of_top(const struct cgroup *cgroup)
{
    __u64 level = ~0ULL, is_reached = 0;

#pragma nounroll
    for (__u32 i = 0; i < CGROUP_LEVELS_MAX; i++) {
        __u64 id = cgroup_ancestor_id(cgroup, i);

        if (!id)
            break;
        is_reached |= 1 - exceeds(id ^ config.top_cgroup_id, 0); /* a branch would multiply the verifier's work */
        level += is_reached;
    }
    return level;
}

/* The kernel holds cgroup_mutex at both events, so there is one writer at a time. */
static __always_inline void log_cgroup_change(const __u64 *args, bool is_removal)
{
    const struct cgroup *cgroup = (void *)args[0];

    if (config.n_slots && BPF_CORE_READ(cgroup, root, hierarchy_id) == 0) {
        __u64 n = policy.n_changes;
        volatile struct cgroup_change *change = &policy.changes[n % CHANGES_LOGGED];

        change->id = cgroup_id_by_helper(cgroup);
        change->at_ns = bpf_ktime_get_ns();
        change->is_removal = is_removal;
        change->n_outer = (__u32)level_of_top(cgroup);
        bpf_probe_read_kernel_str((void *)change->path, sizeof(change->path), (const void *)args[1]);
        policy.n_changes = n + 1;
    }
    ATOMIC_ADD(policy.cgroup_events, 1);
}

SEC("tp_btf/cgroup_mkdir")
int cgroup_made(const __u64 *args)
{
    log_cgroup_change(args, false);
    return 0;
}

SEC("tp_btf/cgroup_rmdir")
int cgroup_removed(const __u64 *args)
{
    log_cgroup_change(args, true);
    return 0;
}

SEC("iter/task")
int sched_sight(const struct bpf_iter__task *context)
{
    const struct task_struct *task = context->task;
    struct runnable runnable = {0};

    if (task && describe_runnable(task, &runnable))
        bpf_seq_write(context->meta->seq, &runnable, sizeof(runnable));
    return 0;
}
