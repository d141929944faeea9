/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* A wait, from its start through any migrations to its end. */
#pragma once

#include "bpf/sched/blame.h"
#include "bpf/sched/by_task.h"
#include "bpf/sched/throttle.h"

static __always_inline void wait_begin(struct thread *thread, const struct task_struct *task, enum wait_kind kind,
                                       struct sched_cpu *cpu, __u64 now_ns)
{
    thread->wait_since_ns = now_ns;
    thread->blamed_until_ns = now_ns;
    thread->wait_kind = kind;
    throttle_mark(thread, task, cpu, now_ns);
}

/* Whose row a wait goes to, and how. One argument, as BPF functions take at most five. */
#define VICTIM_IS_LOW (1U << 16)

/* A span that is shorter than `total_ns` stands for others like it. */
__noinline int wait_charge(__u32 cpu_number, __u32 victim, __u64 from_ns, __u64 to_ns, __u64 total_ns)
{
    if (victim & VICTIM_IS_LOW) {
        struct slot_row *row = slot_row(this_cpu(), (__u16)victim);

        if (row)
            row->cause_ns[CAUSE_LOW_PRIORITY] += total_ns;
        return 0;
    }
    if (total_ns == to_ns - from_ns)
        return blame_span(cpu_number, victim, from_ns, to_ns);
    return blame_samples(cpu_number, victim, from_ns, from_ns < to_ns ? to_ns : from_ns, total_ns);
}

__noinline int wait_count_throttle(__u32 slot, __u64 length_ns)
{
    struct sched_cpu *cpu = this_cpu();
    struct slot_row *row = slot_row(cpu, slot);

    if (cpu)
        hist_add(&cpu->throttled, length_ns);
    if (row)
        row->throttled_ns += length_ns;
    return 0;
}

/* Accounts for the wait so far on the task's CPU. Throttled time leaves it: its start moves up by as much. */
static __noinline void wait_settle(struct thread *thread, const struct task_struct *task, __u32 victim, __u64 now_ns)
{
    __u32 cpu_number = task_cpu(task);
    struct sched_cpu *cpu = array_at(&cpus, cpu_number);
    struct throttle throttle;

    if (!cpu || thread->blamed_until_ns >= now_ns)
        return;
    throttle_find(thread, task, cpu, now_ns, &throttle);
    if (config.n_slots) {
        __u64 from_ns = thread->blamed_until_ns, ended_ns = throttle.began_ns + throttle.last_ns;
        __u64 before_ns = ended_ns - from_ns - throttle.length_ns;

        /* Of the stretches between several throttles, only the last one's place is known. */
        if (before_ns > 0)
            wait_charge(cpu_number, victim, throttle.resumed_ns ? throttle.resumed_ns : from_ns, throttle.began_ns,
                        before_ns);
        if (ended_ns < now_ns)
            wait_charge(cpu_number, victim, ended_ns, now_ns, now_ns - ended_ns);
    }
    if (throttle.length_ns > 0) {
        wait_count_throttle((__u16)victim, throttle.length_ns);
        /* All that a quota held are let go at once and queue behind each other. That is no slow wakeup. */
        thread->wait_kind = WAIT_PREEMPTED;
    }
    thread->wait_since_ns += throttle.length_ns;
    thread->blamed_until_ns = now_ns;
}

static __always_inline __u32 victim_of(__u32 slot, enum priority priority)
{
    return slot | (priority == PRIORITY_LOW ? VICTIM_IS_LOW : 0);
}

static __always_inline struct stall *stall_of_window(struct sched_cpu *cpu, __u64 now_ns)
{
    return &cpu->stalls[(now_ns >> STALL_WINDOW_SHIFT) % STALL_WINDOWS];
}

static __always_inline bool is_longest_stall(struct sched_cpu *cpu, __u64 wait_ns, __u64 now_ns)
{
    const struct stall *stall = stall_of_window(cpu, now_ns);

    return stall->ended_ns >> STALL_WINDOW_SHIFT != now_ns >> STALL_WINDOW_SHIFT || stall->wait_ns < wait_ns;
}

static __noinline void wait_note_stall(struct sched_cpu *cpu, const __u64 *switch_args, __u32 slot, __u64 wait_ns,
                                       __u64 now_ns)
{
    struct stall *stall = stall_of_window(cpu, now_ns);

    *(volatile __u64 *)&stall->ended_ns = 0;
    barrier();
    stall->wait_ns = wait_ns;
    note_task(&stall->task, (const void *)switch_args[2], slot);
    /* The very last to run is often a bystander that took a moment after the real holder. */
    if (cpu->long_slice_ended_ns > now_ns - wait_ns)
        stall->ran = cpu->long_slice;
    else
        note_task(&stall->ran, (const void *)switch_args[1], cpu->run_slot);
    barrier();
    stall->ended_ns = now_ns;
}

static __always_inline void wait_end(struct sched_cpu *cpu, struct thread *thread, const __u64 *switch_args, __u32 slot,
                                     __u64 now_ns)
{
    const struct task_struct *task = (void *)switch_args[2];
    enum priority priority = priority_of(task);
    struct slot_row *row = slot_row(cpu, slot);
    __u64 from_ns = thread->blamed_until_ns;

    if (UNLIKELY(from_ns > now_ns || throttle_suspected(thread, task)))
        wait_settle(thread, task, victim_of(slot, priority), now_ns);
    else if (row && UNLIKELY(priority == PRIORITY_LOW))
        row->cause_ns[CAUSE_LOW_PRIORITY] += now_ns - from_ns;
    else if (row && LIKELY(from_ns >= cpu->run_since_ns)) /* it lies within the one run that ends now */
        charge(row, slot, cpu->run_slot, now_ns - from_ns);
    else if (row)
        blame_span(bpf_get_smp_processor_id(), slot, from_ns, now_ns);

    __u64 wait_ns = now_ns - thread->wait_since_ns;
    __u64 bucket = hist_add(&cpu->wait[thread->wait_kind & 1][priority], wait_ns);
    if (row)
        row->buckets[slot_bucket(bucket)]++;
    if (config.count_by_task)
        by_task_count(cpu, task, bucket, wait_ns);
    if (UNLIKELY(priority == PRIORITY_LOW))
        return;
    longest_record(cpu->longest, now_ns, wait_ns);
    if (UNLIKELY(wait_ns >= STALL_MIN_NS) && is_longest_stall(cpu, wait_ns, now_ns))
        wait_note_stall(cpu, switch_args, slot, wait_ns, now_ns);
}
