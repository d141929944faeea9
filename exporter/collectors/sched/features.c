/* SPDX-License-Identifier: MIT */
#include "exporter/collectors/sched/features.h"

#include "bpf/sched.skel.h"

static void load_pair(struct bpf_program *entry, struct bpf_program *leave, bool is_wanted)
{
    bpf_program__set_autoload(entry, is_wanted);
    bpf_program__set_autoload(leave, is_wanted);
}

static bool has_tracepoint(const struct kernel *kernel, const char *name)
{
    return kernel_tracepoint_arguments(kernel, name) >= 0;
}

struct feature *features_configure(struct collector *collector, struct sched_bpf *bpf, const struct kernel *kernel)
{
    struct sched_config *config = &bpf->rodata_config->config;
    struct health *health = &collector->health;
    bool on = config->n_slots > 0; /* only the per-cgroup metrics have causes */
    bool sees_soft = on && has_tracepoint(kernel, "softirq_entry");
    bool sees_hard = on && has_tracepoint(kernel, "irq_handler_entry");

    load_pair(bpf->progs.sched_soft_in, bpf->progs.sched_soft_out,
              sees_soft && !resource_fd(collector, RESOURCE_INTERRUPT_TIME));
    load_pair(bpf->progs.sched_hard_in, bpf->progs.sched_hard_out, sees_hard);
    config->kvm_steal_offset = kernel_per_cpu_distance(kernel, "runqueues", "steal_time");
    config->arm_steal_offset = kernel_per_cpu_distance(kernel, "runqueues", "stolen_time_region");
    config->irqtime_offset = kernel_per_cpu_distance(kernel, "runqueues", "cpu_irqtime");

    const char *off = on ? NULL : "the per-cgroup metrics are off";
    health_add_feature(health, "softirq_time", sees_soft, off ?: "the kernel has no softirq tracepoints");
    health_add_feature(health, "hardirq_time", sees_hard, off ?: "the kernel has no irq tracepoints");
    health_add_feature(health, "irq_time_accounting", on && config->irqtime_offset != 0,
                       off
                           ?: "the kernel keeps no total of interrupt time, so IPIs are not seen, and the x86 timer "
                              "only with --collector.hardirq");
    health_add_feature(health, "cpu_idle", on && kernel_has_field(kernel, "task_group", "idle"),
                       off ?: "the kernel has no cpu.idle");
    return health_add_feature(health, "steal_time", false,
                              off ?: "no hypervisor has reported steal time to this kernel");
}
