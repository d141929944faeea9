/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/*
 * Times each interrupt handler, by its name, since several handlers can share one interrupt line. Handlers run with
 * interrupts off and do not nest, so one timestamp per CPU is enough.
 */
#include "bpf/abi/hardirq.h"
#include "bpf/interrupts.h"

SHARED_ARRAY(cpus, struct hardirq_cpu);

struct {
    __uint(type, BPF_MAP_TYPE_HASH);
    __uint(max_entries, 1);
    __type(key, struct irq_name);
    __type(value, __u32);
} names SEC(".maps");

SEC("tp_btf/irq_handler_entry")
int hardirq_entry(const __u64 *args)
{
    struct hardirq_cpu *cpu = array_at(&cpus, bpf_get_smp_processor_id());

    if (!cpu || !is_measuring())
        return 0;
    if (is_current(cpu->since_ns))
        cpu->drops.count[DROP_UNPAIRED]++;
    cpu->since_ns = bpf_ktime_get_ns();
    return 0;
}

SEC("tp_btf/irq_handler_exit")
int hardirq_exit(const __u64 *args)
{
    const struct irqaction *action = (void *)args[1];
    struct hardirq_cpu *cpu = array_at(&cpus, bpf_get_smp_processor_id());
    __u64 now_ns = bpf_ktime_get_ns();
    struct irq_name name = {0};

    if (!cpu)
        return 0;

    __u64 since_ns = cpu->since_ns;
    cpu->since_ns = 0;
    if (!is_sample(&cpu->drops, since_ns, now_ns))
        return 0;

    bpf_probe_read_kernel_str(name.text, sizeof(name.text), action->name);
    const __u32 *index = bpf_map_lookup_elem(&names, &name);
    if (!index)
        cpu->unnamed++;
    hist_add(&cpu->by_name[index ? *index % IRQ_HISTOGRAMS : IRQ_HISTOGRAM_OTHER], now_ns - since_ns);
    return 0;
}

/*
 * On x86 the timer is no ordinary handler, and has tracepoints of its own. These two only add it to the total of
 * interrupt time. They are not on by default, since on a busy CPU they run as often as the switch program.
 */
SEC("tp_btf/local_timer_entry")
int timer_entry(const __u64 *args)
{
    struct hardirq_cpu *cpu = array_at(&cpus, bpf_get_smp_processor_id());

    if (UNLIKELY(interrupt_enter(INTERRUPT_HARD)) && cpu)
        cpu->drops.count[DROP_UNPAIRED]++;
    return 0;
}

SEC("tp_btf/local_timer_exit")
int timer_exit(const __u64 *args)
{
    interrupt_leave(INTERRUPT_HARD);
    return 0;
}
