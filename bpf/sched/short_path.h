/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/*
 * Most switches are plain: a short slice ends, an ordinary task sleeps or is preempted, and the next one has waited
 * briefly behind it or on an idle CPU. Their cost is mostly that of fetching code, since the rest of the kernel pushes
 * it out of the CPU's caches between two switches. So each step of switch.h has a short form here, for that case only.
 *
 * A short form first checks that its case applies, and returns false if it does not. The general form then runs.
 * Either way the result is the same.
 */
#pragma once

#include "bpf/sched/switch.h"

static __noinline void close_plain_slice(struct sched_cpu *cpu, struct interrupt_cpu *irq, const __u64 *args,
                                         __u64 now_ns)
{
    close_slice(cpu, irq, args, cpu->running_tid != 0 ? SLICE_SAMPLE : SLICE_KNOWN, now_ns);
}

static __always_inline bool end_plain_slice(struct sched_cpu *cpu, struct interrupt_cpu *irq, const __u64 *args,
                                            __u64 now_ns)
{
    const struct task_struct *task = TASK_IN(args, 1);
    __u64 slice_ns = now_ns - cpu->slice_since_ns;
    __u32 tid = cpu->running_tid;

    if ((__u32)task->pid != tid || !is_current(cpu->slice_since_ns))
        return false;
    if (tid != 0) {
        struct slot_row *row = slot_own_row(cpu, cpu->running_slot);

        if (slice_ns >= LONG_SLICE_NS || (__u16)(task_switches(task) - cpu->running_switches) != 1 || task->prio < 0)
            return false;
        if (row)
            row->times.oncpu_ns += slice_ns;
        else if (config.lends_rows)
            return false;
        hist_add_short(&cpu->oncpu[END_PREEMPTED - task_is_dequeued(task)], slice_ns);
    }
    cpu->switches++;
    clock_set_due(cpu, irq, now_ns);
    if (clock_is_due(cpu, now_ns) || irq->has_news)
        close_plain_slice(cpu, irq, args, now_ns);
    return true;
}

static __always_inline bool switch_out_plain(const struct interrupt_cpu *irq, const __u64 *args, __u64 now_ns)
{
    struct thread *thread = thread_at_home(TASK_IN(args, 1));
    const struct task_struct *task = TASK_IN(args, 1);
    __u32 state = leaving_state(args);
    enum off_state off_state;

    if (!thread || thread->was_woken || task->prio < MAX_RT_PRIO)
        return false;
    if (task_is_dequeued(task)) {
        if (!task_sleeps_plainly(task, state) || throttle_holds(task))
            return false;
        thread->wait_since_ns = 0;
        off_state = OFF_SLEEP;
    } else {
        if (state & TASK_DEAD || !throttle_mark_ended(thread, task))
            return false;
        wait_stamp(thread, now_ns, irq->taken);
        off_state = OFF_RUNNABLE;
    }
    thread->switches = task_switches(task);
    thread->switched_ns = now_ns;
    barrier(); /* from the next store on, a waker may write to the entry */
    thread->off_state = off_state;
    return true;
}

/* Charges a wait that lies within the run that ends now. */
static __always_inline void charge_within_run(const struct sched_cpu *cpu, const struct thread *thread,
                                              struct slot_row *row, __u32 slot, __u64 length_ns, __u64 taken)
{
    if (UNLIKELY(thread->taken_mark != taken)) {
        __u64 taken_ns[N_TAKERS];

        length_ns = taken_split(thread->taken_mark, taken, length_ns, taken_ns);
        row->times.cause_ns[CAUSE_INTERRUPT] += taken_ns[TAKER_INTERRUPT];
        row->times.cause_ns[CAUSE_STEAL] += taken_ns[TAKER_STEAL];
    }
    charge_latest_run(cpu, row, slot, length_ns);
}

/* It also begins the slice. */
static __always_inline bool switch_in_plain(struct sched_cpu *cpu, struct interrupt_cpu *irq, const __u64 *args,
                                            __u64 now_ns)
{
    struct thread *thread = thread_at_home(TASK_IN(args, 2));
    const struct task_struct *task = TASK_IN(args, 2);

    if (!thread)
        return false;

    __u64 since_ns = thread->wait_since_ns;
    if (now_ns - since_ns >= STALL_MIN_NS || thread->blamed_until_ns != since_ns || since_ns < cpu->run_since_wall_ns ||
        thread->switched_ns > since_ns || !is_current(thread->switched_ns) || now_ns >= cpu->longest[0].until_ns)
        return false;
    if ((__u32)task->prio - MAX_RT_PRIO > DEFAULT_PRIO - MAX_RT_PRIO || task->policy != SCHED_NORMAL ||
        thread->switches != task_switches(task) || irq->in_ksoftirqd || throttle_suspected(thread, task))
        return false;

    /* An account that has a row is a slot, with no flag. */
    struct slot_row *row = slot_own_row(cpu, thread->account);
    __u64 off_state = thread->off_state;
    if (off_state > OFF_SLEEP || (config.n_slots && (!row || thread->account_key != account_key_of(task))))
        return false;
    OPAQUE(off_state);
    off_state &= OFF_SLEEP; /* older verifiers lose the range */

    irq->is_idle = false;
    cpu->running_tid = task->pid;
    cpu->running_switches = thread->switches;
    cpu->running_slot = thread->account;
    cpu->slice_since_ns = now_ns;

    __u64 wait_ns = now_ns - since_ns, off_ns = now_ns - thread->switched_ns;
    thread_arrive(thread, now_ns);
    if (wait_ns > cpu->longest[0].wait_ns)
        cpu->longest[0].wait_ns = wait_ns;
    _Static_assert(OFF_SLEEP == 1 && WAIT_WAKEUP == 0, "the kind of wait follows from the state");
    __u64 bucket = hist_add_short(&cpu->wait[off_state ^ 1][PRIORITY_NORMAL], wait_ns);
    if (row)
        row->buckets[slot_bucket(bucket)]++;
    if (off_ns < HIST_SHORT_NS)
        hist_add_short(&cpu->offcpu[off_state], off_ns);
    else
        count_duration(&cpu->offcpu[off_state], off_ns);
    if (row)
        charge_within_run(cpu, thread, row, cpu->running_slot, wait_ns, irq->taken);
    return true;
}

/* `args` are the tracepoint's. Reading a task from them again costs less than keeping it in a register. */
static __always_inline void switch_tasks(const __u64 *args)
{
    __u64 now_ns = bpf_ktime_get_ns(); /* first, because reading the clock waits for every load before it */
    __u32 cpu_number = bpf_get_smp_processor_id();
    struct sched_cpu *cpu = array_at(&cpus, cpu_number);
    struct interrupt_cpu *irq = array_at(&interrupts, cpu_number);

    if (UNLIKELY(!cpu || !irq || !is_current(now_ns))) {
        switch_unmeasured(cpu, args);
        return;
    }
    if (!config.has_short_path || !end_plain_slice(cpu, irq, args, now_ns))
        end_slice(cpu, irq, args, now_ns);
    if (TASK_IN(args, 1)->pid != 0 && !switch_out_plain(irq, args, now_ns))
        switch_out(cpu, irq, args, now_ns);
    if (TASK_IN(args, 2)->pid == 0)
        begin_slice(cpu, irq, TASK_IN(args, 2), SLOT_IDLE, now_ns);
    else if (!config.has_short_path || !switch_in_plain(cpu, irq, args, now_ns))
        return switch_in(cpu, irq, args, now_ns);
    ring_begin_run(cpu, cpu->running_slot, now_ns);
}
