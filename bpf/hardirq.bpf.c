/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/*
 * Times each interrupt handler, by its name, since several handlers can share one interrupt line. Handlers run with
 * interrupts off. One may still call the handlers of other lines, as Intel VMD's does, and then its time includes
 * theirs.
 */
#include "bpf/abi/hardirq.h"
#include "bpf/interrupts.h"

/* A handler that has been open for longer has had its exit go unreported. */
#define OUTER_MAX_NS 100000000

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
    struct hardirq_cpu *cpu = row_here(&cpus);
    __u64 line = args[0], now_ns = bpf_ktime_get_ns();

    if (!cpu || !is_measuring())
        return 0;

    bool is_nested =
        is_current(cpu->outer.since_ns) && cpu->outer.line != line && now_ns - cpu->outer.since_ns < OUTER_MAX_NS;
    struct open_handler *handler = is_nested ? &cpu->inner : &cpu->outer;
    cpu->drops.count[DROP_UNPAIRED] +=
        is_current(cpu->inner.since_ns) + (!is_nested && is_current(cpu->outer.since_ns));
    cpu->inner.since_ns = 0;
    *handler = (struct open_handler){now_ns, line};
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

    struct open_handler *handler = cpu->inner.since_ns != 0 && cpu->inner.line == args[0] ? &cpu->inner : &cpu->outer;
    if (handler->line != args[0])
        return 0;

    __u64 since_ns = handler->since_ns;
    handler->since_ns = 0;
    if (!is_sample(&cpu->drops, since_ns, now_ns))
        return 0;

    bpf_probe_read_kernel_str(name.text, sizeof(name.text), BPF_CORE_READ(action, name));
    const __u32 *index = bpf_map_lookup_elem(&names, &name);
    if (!index && bpf_map_update_elem(&names, &name, &(__u32){IRQ_HISTOGRAM_WANTED}, BPF_NOEXIST) == 0)
        cpu->added++;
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
