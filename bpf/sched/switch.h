/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/*
 * A context switch ends one slice and begins the next, and does nearly all the accounting with one clock read. For the
 * task that leaves, it counts the slice and starts the time off the CPU, and a wait if the task is still runnable. For
 * the task that arrives, it ends those two. Then it begins a run in the ring.
 *
 * Some kernels leave a few switches unreported, and timestamps alone would then invent a long slice or wait. So a
 * sample counts only if the kernel's own counter shows that the task had no other switch between its two timestamps.
 * Any other sample is dropped as "unpaired".
 */
#pragma once

#include "bpf/sched/prefetch.h"
#include "bpf/sched/sites.h"
#include "bpf/sched/wait.h"

enum slice_kind {
    SLICE_UNKNOWN, /* it is not known who had the CPU */
    SLICE_KNOWN,   /* the idle task's, or one that began before measuring did */
    SLICE_SAMPLE,
};

static __always_inline void set_running(struct sched_cpu *cpu, __u32 account, __u64 since_ns)
{
    ring_begin_run(cpu, account_culprit(account), since_ns);
    cpu->running_slot = (__u16)account_slot(account);
    cpu->slice_since_ns = since_ns;
}

/* For the first slice on this CPU, one that another task began, and a long one, whose task may have changed cgroup. */
static __noinline enum slice_kind review_slice(struct sched_cpu *cpu, const struct task_struct *task, __u64 now_ns)
{
    __u32 tid = task->pid, began_as = cpu->running_tid;
    __u32 account = tid != 0 ? account_of(task, thread_find(tid)) : SLOT_IDLE;

    if (!is_sample(&cpu->drops, cpu->slice_since_ns, now_ns)) {
        if (is_current(cpu->slice_since_ns))
            return SLICE_UNKNOWN;
        set_running(cpu, account, min_of(measuring_since_ns, now_ns));
        return SLICE_KNOWN;
    }
    if (tid == 0 || began_as == 0 || task_switches(task) != (__u16)(cpu->running_switches + 1)) {
        count_drop_of(task, DROP_UNPAIRED);
        set_running(cpu, SLOT_UNKNOWN, cpu->slice_since_ns);
        return SLICE_UNKNOWN;
    }

    /* A thread that calls exec takes over its leader's tid. */
    if (began_as != tid && task->tgid == task->pid)
        thread_forget(began_as);
    set_running(cpu, account, cpu->slice_since_ns);
    return SLICE_SAMPLE;
}

static __always_inline enum slice_kind slice_kind_of(struct sched_cpu *cpu, const struct task_struct *task,
                                                     __u64 now_ns)
{
    __u32 tid = task->pid;

    if (LIKELY(tid == cpu->running_tid && is_current(cpu->slice_since_ns))) {
        if (tid == 0) /* every CPU's idle task */
            return SLICE_KNOWN;
        if (LIKELY(now_ns - cpu->slice_since_ns < LONG_SLICE_NS &&
                   task_switches(task) == (__u16)(cpu->running_switches + 1)))
            return SLICE_SAMPLE;
    }
    return review_slice(cpu, task, now_ns);
}

/* The work for a long slice, and for about one short slice in each millisecond. */
static __noinline void note_slice(struct sched_cpu *cpu, const __u64 *args, __u64 task_since_ns, __u64 now_ns)
{
    hold_log(cpu, (void *)args[1], cpu->running_slot, task_since_ns, now_ns - cpu->taken_ns);
    clock_sync_with_scheduler(cpu, task_rq((void *)args[2]), now_ns);
}

static __always_inline void end_slice(struct sched_cpu *cpu, struct interrupt_cpu *irq, const __u64 *args,
                                      bool is_blocked, __u64 now_ns)
{
    const struct task_struct *task = (void *)args[1];
    enum slice_kind kind = slice_kind_of(cpu, task, now_ns);
    __u64 since_ns = cpu->slice_since_ns, task_since_ns = since_ns - cpu->taken_ns;
    bool wanted = is_wanted(task);

    if (wanted)
        cpu->switches++;
    if (wanted && kind == SLICE_SAMPLE) {
        struct slot_row *row = slot_row(cpu, cpu->running_slot);

        if (row)
            row->times.oncpu_ns += now_ns - since_ns;
        hist_add(&cpu->oncpu[is_blocked ? END_BLOCKED : END_PREEMPTED], now_ns - since_ns);
        if (config.count_by_task)
            by_task_count_slice(cpu, task, now_ns - since_ns);
    }
    clock_advance(cpu, irq, (void *)args[2], wanted && kind == SLICE_SAMPLE, now_ns);
    if (UNLIKELY(hold_is_logged(task_since_ns, now_ns - cpu->taken_ns)) && kind != SLICE_UNKNOWN)
        note_slice(cpu, args, task_since_ns, now_ns);
}

static __always_inline void switch_out(struct sched_cpu *cpu, const struct interrupt_cpu *irq,
                                       const struct task_struct *task, __u32 state, bool is_blocked, __u64 now_ns)
{
    if (UNLIKELY(state & TASK_DEAD)) {
        throttle_notice(cpu, task, now_ns);
        thread_forget(task->pid);
        return;
    }

    struct thread *thread = thread_get(task->pid);
    if (UNLIKELY(!thread)) {
        /* The time off the CPU is lost. So is the wait, but a blocked task's wakeup will count that. */
        if (is_wanted(task))
            cpu->drops.count[DROP_THREAD_TABLE_FULL] += is_blocked ? 1 : 2;
        return;
    }

    bool waits = !is_blocked;
    if (UNLIKELY(thread->was_woken)) { /* see wake.h */
        thread->was_woken = false;
        waits |= task_is_being_woken(task) && !task_awaits_period(task);
    }
    thread->switches = task_switches(task);
    thread->switched_ns = now_ns;
    if (waits)
        wait_begin(thread, task, now_ns, irq->taken);
    else if (UNLIKELY(thread->wait_since_ns != 0))
        thread->wait_since_ns = 0;
    if (UNLIKELY(throttle_is_likely(thread)))
        throttle_notice(cpu, task, now_ns);
    barrier(); /* from the next store on, a waker may write to the entry */
    thread->off_state = is_blocked ? blocked_state(task, state) : OFF_RUNNABLE;
}

static __noinline void count_block(const struct task_struct *task, enum blocked_state state, __u32 account,
                                   __u64 off_ns)
{
    struct slot_row *row = slot_row(this_cpu(), account_slot(account));

    if (row && state < N_BLOCKED_STATES)
        row->times.blocked_ns[state] += off_ns;
    if (config.site_min_ns != MEASURING_OFF && off_ns >= config.site_min_ns)
        sites_count(task, off_ns);
}

static __always_inline void count_off_time(struct sched_cpu *cpu, const struct task_struct *task, __u64 state,
                                           __u32 account, __u64 off_ns)
{
    OPAQUE(state);
    if (state >= N_OFF_STATES)
        return;
    hist_add(&cpu->offcpu[state], off_ns);
    if (UNLIKELY(state == OFF_IOWAIT || state == OFF_UNINTERRUPTIBLE))
        count_block(task, state == OFF_IOWAIT ? BLOCKED_IOWAIT : BLOCKED_UNINTERRUPTIBLE, account, off_ns);
}

enum {
    OFF_TIME_IS_SAMPLE = 1,
    WAIT_IS_SAMPLE = 2,
};

/* For timestamps that are missing, from before measuring began, or from a CPU whose clock is ahead. */
static __noinline __u32 review_off_time(struct sched_cpu *cpu, struct thread *thread, const struct task_struct *task,
                                        __u64 now_ns)
{
    if (thread_missed_a_switch(thread, task)) {
        cpu->drops.count[DROP_UNPAIRED]++;
        return 0;
    }

    /* A waker came in the instant of its switch-out, and each missed the other. */
    if (thread->wait_since_ns == 0 && thread->was_woken && thread->off_state != OFF_NOT && task->prio >= 0) {
        thread->wait_since_ns = thread->blamed_until_ns = thread->switched_ns;
        thread->taken_mark = taken_now(task_cpu(task), task, now_ns);
        thread->queue = 0;
    }

    __u32 samples = is_sample(&cpu->drops, thread->switched_ns, now_ns) ? OFF_TIME_IS_SAMPLE : 0;
    if (is_sample(&cpu->drops, thread->wait_since_ns, now_ns))
        return samples | WAIT_IS_SAMPLE;
    /* A deadline task can come back with no wakeup: see task_awaits_period. */
    if (thread->wait_since_ns == 0 && is_current(thread->switched_ns) && task->prio >= 0)
        cpu->drops.count[DROP_UNPAIRED]++;
    return samples;
}

static __always_inline void end_off_time(struct sched_cpu *cpu, const struct interrupt_cpu *irq, struct thread *thread,
                                         const __u64 *args, __u32 account, __u64 now_ns)
{
    const struct task_struct *task = (void *)args[2];
    __u32 samples = OFF_TIME_IS_SAMPLE | WAIT_IS_SAMPLE;

    if (UNLIKELY(!thread_was_seen_leaving(thread, task) || !is_current(thread->switched_ns) ||
                 thread->switched_ns > thread->wait_since_ns || thread->wait_since_ns > now_ns))
        samples = review_off_time(cpu, thread, task, now_ns);
    if (samples & OFF_TIME_IS_SAMPLE)
        count_off_time(cpu, (void *)args[2], thread->off_state & ~WAS_THROTTLED, account, now_ns - thread->switched_ns);
    if (samples & WAIT_IS_SAMPLE)
        wait_end(cpu, irq, thread, (void *)args[2], account, now_ns);
}

/* Returns the task's account. */
static __always_inline __u32 switch_in(struct sched_cpu *cpu, const struct interrupt_cpu *irq, const __u64 *args,
                                       __u64 now_ns)
{
    const struct task_struct *task = (void *)args[2];
    struct thread *thread = thread_find(task->pid);
    __u32 account = account_of(task, thread);

    if (UNLIKELY(!thread))
        return account;
    if (is_wanted(task))
        end_off_time(cpu, irq, thread, args, account, now_ns);
    thread->switched_ns = now_ns;
    thread->off_state = OFF_NOT;
    thread->was_woken = false;
    thread->wait_since_ns = 0;
    return account;
}

/* `args` are the tracepoint's. Reading a task from them again costs less than keeping it in a register. */
static __always_inline void switch_tasks(const __u64 *args)
{
    const struct task_struct *prev = (void *)args[1], *next = (void *)args[2];
    __u32 state = config.switch_has_state ? (__u32)args[3] : task_live_state(prev);
    __u32 cpu_number = bpf_get_smp_processor_id();
    struct sched_cpu *cpu = array_at(&cpus, cpu_number);
    struct interrupt_cpu *irq = array_at(&interrupts, cpu_number);

    if (UNLIKELY(!cpu || !irq || !is_measuring())) {
        if (!cpu)
            ATOMIC_ADD(rowless, 1);
        if (state & TASK_DEAD)
            thread_forget(prev->pid);
        return;
    }

    __u64 now_ns = bpf_ktime_get_ns();
    bool is_blocked = task_is_blocked(prev);
    if (prev->pid == 0)
        prefetch_after_idle(next);
    else if (UNLIKELY(now_ns - cpu->slice_since_ns >= LONG_SLICE_NS))
        prefetch_after_long_slice(cpu, next);

    end_slice(cpu, irq, args, is_blocked, now_ns);
    if (prev->pid != 0)
        switch_out(cpu, irq, prev, state, is_blocked, now_ns);

    __u32 account = next->pid != 0 ? switch_in(cpu, irq, args, now_ns) : SLOT_IDLE;
    set_running(cpu, account, now_ns);
    irq->in_ksoftirqd = account == CULPRIT_FIRST_FAMILY + FAMILY_KSOFTIRQD;
    irq->is_idle = account == SLOT_IDLE;
    cpu->running_tid = next->pid;
    cpu->running_switches = task_switches(next);
}
