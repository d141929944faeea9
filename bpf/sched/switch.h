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

#include "bpf/sched/lending.h"
#include "bpf/sched/prefetch.h"
#include "bpf/sched/sites.h"
#include "bpf/sched/wait.h"

/*
 * A task among the tracepoint's arguments: 1 is the one that leaves, and 2 the one that arrives. The load is in
 * assembly, since clang may keep the argument's address, which the verifier forbids.
 */
#define TASK_IN(args, n)                                                                       \
    ({                                                                                         \
        const struct task_struct *argument;                                                    \
        __asm__ volatile("%0 = *(u64 *)(%1 + %2)" : "=r"(argument) : "r"(args), "i"(8 * (n))); \
        argument;                                                                              \
    })

enum slice_kind {
    SLICE_UNKNOWN, /* it is not known who had the CPU */
    SLICE_KNOWN,   /* the idle task's, or one that began before measuring did */
    SLICE_SAMPLE,
};

static __always_inline void set_running(struct sched_cpu *cpu, __u32 account, __u64 since_ns)
{
    cpu->running_slot = (__u16)account_slot(account);
    cpu->slice_since_ns = since_ns;
    ring_begin_run(cpu, account_culprit(account), since_ns);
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

static __always_inline bool account_is_unchanged(const struct sched_cpu *cpu, const struct task_struct *task)
{
    const struct thread *thread = thread_at_home(task);

    return config.n_slots && thread && thread->account == cpu->run_culprit &&
           thread->account_key == account_key_of(task);
}

static __always_inline enum slice_kind slice_kind_of(struct sched_cpu *cpu, const struct task_struct *task,
                                                     __u64 now_ns)
{
    __u32 tid = task->pid;

    if (LIKELY(tid == cpu->running_tid && is_current(cpu->slice_since_ns))) {
        if (tid == 0) /* every CPU's idle task */
            return SLICE_KNOWN;
        if (task_switches(task) == (__u16)(cpu->running_switches + 1) &&
            (now_ns - cpu->slice_since_ns < LONG_SLICE_NS || account_is_unchanged(cpu, task)))
            return SLICE_SAMPLE;
    }
    return review_slice(cpu, task, now_ns);
}

/* Brings the task clock up to the switch, and logs the slice if it is long, or the sample of its millisecond. */
static __always_inline void close_slice(struct sched_cpu *cpu, struct interrupt_cpu *irq, const __u64 *args,
                                        enum slice_kind kind, __u64 now_ns)
{
    __u64 task_since_ns = cpu->slice_since_ns - cpu->taken_ns;

    clock_advance(cpu, irq, TASK_IN(args, 2), kind == SLICE_SAMPLE && is_wanted(TASK_IN(args, 1)), now_ns);
    if (hold_is_logged(task_since_ns, now_ns - cpu->taken_ns) && kind != SLICE_UNKNOWN) {
        hold_log(cpu, TASK_IN(args, 1), cpu->running_slot, task_since_ns, now_ns - cpu->taken_ns);
        clock_sync_with_scheduler(cpu, task_rq(TASK_IN(args, 2)), now_ns);
    }
    slot_row_done(cpu->running_slot);
}

static __noinline void end_slice(struct sched_cpu *cpu, struct interrupt_cpu *irq, const __u64 *args, __u64 now_ns)
{
    const struct task_struct *task = TASK_IN(args, 1);

    if (now_ns - cpu->slice_since_ns >= LONG_SLICE_NS)
        prefetch_after_long_slice(cpu, TASK_IN(args, 2));

    enum slice_kind kind = slice_kind_of(cpu, task, now_ns);
    bool wanted = is_wanted(task);

    if (wanted)
        cpu->switches++;
    if (wanted && kind == SLICE_SAMPLE) {
        struct slot_row *row = slot_row(cpu, cpu->running_slot);
        __u64 slice_ns = now_ns - cpu->slice_since_ns;

        if (row)
            row->times.oncpu_ns += slice_ns;
        count_duration(&cpu->oncpu[task_is_blocked(task) ? END_BLOCKED : END_PREEMPTED], slice_ns);
        if (config.count_by_task)
            by_task_count_slice(cpu, task, slice_ns);
    }
    close_slice(cpu, irq, args, kind, now_ns);
}

static __always_inline __u32 leaving_state(const __u64 *args)
{
    return config.switch_has_state ? (__u32)args[3] : task_live_state(TASK_IN(args, 1));
}

static __noinline void switch_unmeasured(const struct sched_cpu *cpu, const __u64 *args)
{
    if (!cpu)
        ATOMIC_ADD(rowless, 1);
    if (leaving_state(args) & TASK_DEAD)
        thread_forget(TASK_IN(args, 1)->pid);
}

static __noinline void switch_out(struct sched_cpu *cpu, const struct interrupt_cpu *irq, const __u64 *args,
                                  __u64 now_ns)
{
    const struct task_struct *task = TASK_IN(args, 1);
    __u32 state = leaving_state(args);

    throttle_notice(cpu, task, now_ns);
    if (UNLIKELY(state & TASK_DEAD)) {
        thread_forget(task->pid);
        return;
    }

    struct thread *thread = thread_get(task->pid);
    bool is_blocked = task_is_blocked(task);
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
    count_duration(&cpu->offcpu[state], off_ns);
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
    const struct task_struct *task = TASK_IN(args, 2);
    __u32 samples = OFF_TIME_IS_SAMPLE | WAIT_IS_SAMPLE;

    if (UNLIKELY(!thread_was_seen_leaving(thread, task) || !is_current(thread->switched_ns) ||
                 thread->switched_ns > thread->wait_since_ns || thread->wait_since_ns > now_ns))
        samples = review_off_time(cpu, thread, task, now_ns);
    if (samples & OFF_TIME_IS_SAMPLE)
        count_off_time(cpu, TASK_IN(args, 2), thread->off_state & ~WAS_THROTTLED, account,
                       now_ns - thread->switched_ns);
    if (samples & WAIT_IS_SAMPLE)
        wait_end(cpu, irq, thread, TASK_IN(args, 2), account, now_ns);
}

static __always_inline void thread_arrive(struct thread *thread, __u64 now_ns)
{
    thread->switched_ns = now_ns;
    thread->off_state = OFF_NOT;
    thread->was_woken = false;
    thread->wait_since_ns = 0;
}

/* The caller begins the run in the ring. */
static __always_inline void begin_slice(struct sched_cpu *cpu, struct interrupt_cpu *irq,
                                        const struct task_struct *task, __u32 account, __u64 now_ns)
{
    bool is_ksoftirqd = account == CULPRIT_FIRST_FAMILY + FAMILY_KSOFTIRQD;

    if (irq->in_ksoftirqd != is_ksoftirqd) /* wakers on other CPUs share this cache line */
        irq->in_ksoftirqd = is_ksoftirqd;
    irq->is_idle = account == SLOT_IDLE;
    cpu->running_tid = task->pid;
    cpu->running_switches = task_switches(task);
    cpu->running_slot = (__u16)account_slot(account);
    cpu->slice_since_ns = now_ns;
}

static __noinline void switch_in(struct sched_cpu *cpu, struct interrupt_cpu *irq, const __u64 *args, __u64 now_ns)
{
    const struct task_struct *task = TASK_IN(args, 2);
    struct thread *thread = thread_find(task->pid);
    __u32 account = account_of(task, thread);

    begin_slice(cpu, irq, task, account, now_ns);
    if (thread && is_wanted(task)) {
        end_off_time(cpu, irq, thread, args, account, now_ns);
        slot_row_done(cpu->running_slot);
    }
    if (thread)
        thread_arrive(thread, now_ns);
    ring_begin_run(cpu, account_culprit(account), now_ns);
}
