/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/*
 * Interrupts and the hypervisor take time from a CPU without a context switch. We call that "taken" time. Each CPU has
 * a task clock: the wall clock less all time taken so far, so it runs only while a task, or the idle loop, really has
 * the CPU. The record of what ran is kept on that clock. A wait notes its CPU's totals when it starts; their growth is
 * the part of the wait that goes to `interrupt` and `steal`, and only the remainder is blamed on tasks.
 *
 * The sources overlap, since a hypervisor can take the CPU during an interrupt, and some of them lag. So each switch
 * accepts only as much growth as fits into the slice that ends, steal first. The task clock never runs backwards.
 */
#pragma once

#include "bpf/interrupts.h"
#include "bpf/sched/slot.h"

/* The kernel's figures cost a helper call, so they are read at most this often. Any longer steal is seen at once. */
#define KERNEL_READ_PERIOD_NS 32768

#define GRAIN_SHIFT 6 /* taken time is counted in grains of 64 ns */

#define ARM_STOLEN_TIME_OFFSET 8 /* in the record that Arm's specification DEN0057 defines */

/* The hypervisor's own record is always current. The scheduler's copies cover other hypervisors, up to a tick late. */
static __always_inline __u64 steal_total_ns(const struct rq *rq)
{
    __u64 ns = 0;

    if (!rq)
        return 0;
    if (config.kvm_steal_offset)
        ns = read_word((__u64)rq, config.kvm_steal_offset);
    if (config.arm_steal_offset) {
        __u64 record = read_word((__u64)rq, config.arm_steal_offset);

        ns = record ? read_word(record, ARM_STOLEN_TIME_OFFSET) : 0;
    }
    if (ns == 0 && bpf_core_field_exists(rq->prev_steal_time_rq))
        ns = rq->prev_steal_time_rq;
    if (ns == 0 && bpf_core_field_exists(rq->prev_steal_time))
        ns = rq->prev_steal_time;
    return ns;
}

/* A kernel with IRQ time accounting also sees IPIs, and the way into and out of each interrupt. */
static __always_inline void reading_take_kernels(struct taken_reading *reading, const struct interrupt_cpu *irq,
                                                 const struct rq *rq)
{
    reading->total_ns[TAKER_STEAL] = steal_total_ns(rq);
    if (config.irqtime_offset && rq && ONCE(irq->since_ns) == 0) {
        __u64 lead_ns = read_word((__u64)rq, config.irqtime_offset) - ONCE(irq->total_ns);

        if ((__s64)lead_ns > (__s64)reading->unseen_interrupt_ns)
            reading->unseen_interrupt_ns = lead_ns;
    }
}

static __always_inline bool kernel_reading_is_stale(const struct interrupt_cpu *irq, __u64 now_ns)
{
    return (__s64)(now_ns - irq->kernel_read_ns) >= KERNEL_READ_PERIOD_NS;
}

static __always_inline __u64 growth_within(__s64 growth, __u64 limit)
{
    return growth > 0 ? min_of((__u64)growth, limit) : 0;
}

/* One word holds both totals, in 32 bits each. They wrap, and only their growth has a meaning. */
static __always_inline __u64 taken_add(__u64 taken, const __u64 grains[N_TAKERS])
{
    return (__u32)(taken + grains[TAKER_INTERRUPT]) | ((taken >> 32) + grains[TAKER_STEAL]) << 32;
}

static __always_inline __s64 taken_growth_ns(__u64 earlier, __u64 later, enum taker taker)
{
    __u32 shift = taker == TAKER_STEAL ? 32 : 0;

    return (__s64)(__s32)((later >> shift) - (earlier >> shift)) * (1 << GRAIN_SHIFT);
}

/* Splits off the taken part of a span of `length_ns`, steal first, and returns the remainder. */
static __always_inline __u64 taken_split(__u64 earlier, __u64 later, __u64 length_ns, __u64 ret_ns[N_TAKERS])
{
    ret_ns[TAKER_STEAL] = growth_within(taken_growth_ns(earlier, later, TAKER_STEAL), length_ns);
    length_ns -= ret_ns[TAKER_STEAL];
    ret_ns[TAKER_INTERRUPT] = growth_within(taken_growth_ns(earlier, later, TAKER_INTERRUPT), length_ns);
    return length_ns - ret_ns[TAKER_INTERRUPT];
}

/* The grains taken from the current slice so far, if the sources now read `reading`. */
static __always_inline void slice_taken(const struct sched_cpu *cpu, const struct interrupt_cpu *irq,
                                        const struct taken_reading *reading, __u64 now_ns, __u64 ret[N_TAKERS])
{
    __u64 room = (now_ns - cpu->slice_since_ns) >> GRAIN_SHIFT;

    if (!is_current(irq->kernel_read_ns) || now_ns < cpu->slice_since_ns)
        room = 0;
#pragma unroll
    for (int taker = N_TAKERS - 1; taker >= 0; taker--) {
        ret[taker] = growth_within(
            (__s64)((reading->total_ns[taker] >> GRAIN_SHIFT) - (cpu->reading.total_ns[taker] >> GRAIN_SHIFT)), room);
        room -= ret[taker];
    }
}

static __always_inline bool clock_must_advance(const struct interrupt_cpu *irq, __u64 now_ns)
{
    return (config.n_slots && irq->has_news) || kernel_reading_is_stale(irq, now_ns);
}

/* At a switch, accepts the time taken from the slice that ends, and may count it as its cgroup's. */
static __noinline void clock_advance(struct sched_cpu *cpu, struct interrupt_cpu *irq, const struct task_struct *task,
                                     bool is_counted, __u64 now_ns)
{
    struct taken_reading reading = cpu->reading;
    const struct rq *rq = task_rq(task);
    bool is_stale = kernel_reading_is_stale(irq, now_ns);
    __u64 grains[N_TAKERS] = {0};

    if (is_stale && rq) {
        cpu->rq_clock_lag_ns = now_ns - rq->clock;
        cpu->rq_identity = identity_of(rq);
    }
    if (config.n_slots) {
        /* An interrupt cannot outlast a switch. Its exit was not reported, or PREEMPT_RT has preempted it. */
        if (UNLIKELY(irq->kind != INTERRUPT_NONE)) {
            cpu->drops.count[DROP_UNPAIRED]++;
            interrupt_close(irq);
        }
        irq->has_news = false;
        if (is_stale)
            reading_take_kernels(&reading, irq, rq);
        reading.total_ns[TAKER_INTERRUPT] = irq->total_ns + reading.unseen_interrupt_ns;
        slice_taken(cpu, irq, &reading, now_ns, grains);
        cpu->reading = reading;
    }
    if (is_stale)
        irq->kernel_read_ns = now_ns;
    if ((grains[TAKER_INTERRUPT] | grains[TAKER_STEAL]) == 0)
        return;

    struct slot_extra *extra = is_counted ? slot_extra(cpu->running_slot) : NULL;
    irq->taken = taken_add(irq->taken, grains);
    cpu->taken_ns += (grains[TAKER_INTERRUPT] + grains[TAKER_STEAL]) << GRAIN_SHIFT;
    if (extra) {
        extra->interrupted_ns[TAKER_INTERRUPT] += grains[TAKER_INTERRUPT] << GRAIN_SHIFT;
        extra->interrupted_ns[TAKER_STEAL] += grains[TAKER_STEAL] << GRAIN_SHIFT;
    }
}

static __noinline __u64 taken_within_slice(__u32 cpu_number, const struct interrupt_cpu *irq,
                                           const struct task_struct *task, __u64 now_ns)
{
    const struct sched_cpu *cpu = array_at(&cpus, cpu_number);
    __u64 grains[N_TAKERS];

    if (!cpu)
        return 0;

    struct taken_reading reading = cpu->reading;
    if (task && kernel_reading_is_stale(irq, now_ns))
        reading_take_kernels(&reading, irq, task_rq(task));
    reading.total_ns[TAKER_INTERRUPT] = interrupt_total_ns(irq, now_ns) + reading.unseen_interrupt_ns;
    slice_taken(cpu, irq, &reading, now_ns, grains);
    return taken_add(irq->taken, grains);
}

/*
 * Any CPU's totals now. The kernel's figures are found through `task`, which must belong to that CPU. With NULL, they
 * count as of the CPU's last switch.
 */
static __always_inline __u64 taken_now(__u32 cpu_number, const struct task_struct *task, __u64 now_ns)
{
    const struct interrupt_cpu *irq = array_at(&interrupts, cpu_number);

    if (!config.n_slots || !irq)
        return 0;
    /* Nothing is stolen from an idle CPU until something wakes it. */
    if (LIKELY(!irq->has_news && (irq->is_idle || !kernel_reading_is_stale(irq, now_ns))))
        return irq->taken;
    return taken_within_slice(cpu_number, irq, task, now_ns);
}

/* Describes a thread's wait from thread->blamed_until_ns to now. */
static __always_inline void clock_measure_wait(const struct thread *thread, const struct task_struct *task,
                                               const struct sched_cpu *cpu, __u64 now_ns, struct wait_part *ret)
{
    const struct interrupt_cpu *irq = array_at(&interrupts, task_cpu(task));
    __u64 taken = taken_now(task_cpu(task), task, now_ns), accepted = irq ? irq->taken : 0;

    ret->cpu = task_cpu(task);
    ret->to_ns =
        now_ns - cpu->taken_ns -
        (__u64)(taken_growth_ns(accepted, taken, TAKER_INTERRUPT) + taken_growth_ns(accepted, taken, TAKER_STEAL));
    ret->from_ns = ret->to_ns - taken_split(thread->taken_mark, taken, now_ns - thread->blamed_until_ns, ret->taken_ns);
}
