/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/*
 * A handler stays on its CPU from entry to exit. On PREEMPT_RT another task's handler can preempt it, and these
 * programs too. So each vector has its own timestamp, and the counters are atomic. The other handler may even be of
 * the same vector, and then the first one's timestamp is set aside until that has ended.
 *
 * The same clock reads also feed the total of interrupt time, which spares the sched object a second pair of programs.
 */
#include "bpf/interrupts.h"

/* A handler that has been open for longer has had its exit go unreported. */
#define OUTER_MAX_NS 1000000000

SHARED_ARRAY(cpus, struct plain_cpu);

SEC("tp_btf/softirq_entry")
int softirq_entry(const __u64 *args)
{
    struct plain_cpu *cpu = row_here(&cpus);
    __u64 number = args[0];

    if (!cpu || number >= PLAIN_EVENTS || !is_measuring())
        return 0;

    struct plain_event *vector = &cpu->events[number];
    ATOMIC_ADD(vector->count, 1);
    if (UNLIKELY(is_current(vector->since_ns))) {
        if (softirqs_are_preemptible() && !is_current(vector->outer_since_ns) &&
            bpf_ktime_get_ns() - vector->since_ns < OUTER_MAX_NS)
            vector->outer_since_ns = vector->since_ns;
        else
            ATOMIC_ADD(cpu->drops.count[DROP_UNPAIRED], 1);
    }
    vector->since_ns = bpf_ktime_get_ns();
    interrupt_begin(interrupts_here(), INTERRUPT_SOFT, vector->since_ns);
    return 0;
}

SEC("tp_btf/softirq_exit")
int softirq_exit(const __u64 *args)
{
    __u64 now_ns = bpf_ktime_get_ns();
    struct plain_cpu *cpu = array_at(&cpus, bpf_get_smp_processor_id());
    __u64 number = args[0];

    if (!cpu || number >= PLAIN_EVENTS)
        return 0;

    struct plain_event *vector = &cpu->events[number];
    __u64 since_ns = vector->since_ns;
    vector->since_ns = softirqs_are_preemptible() ? vector->outer_since_ns : 0;
    if (softirqs_are_preemptible())
        vector->outer_since_ns = 0;
    interrupt_end(interrupts_here(), INTERRUPT_SOFT, now_ns);
    if (is_sample(&cpu->drops, since_ns, now_ns))
        hist_add_atomic(&vector->duration, now_ns - since_ns);
    return 0;
}
