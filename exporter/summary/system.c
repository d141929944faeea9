/* SPDX-License-Identifier: MIT */
/* The causes that lie with the kernel, the machine or the hypervisor, and not with a cgroup. */
#include <inttypes.h>
#include <sys/param.h>

#include "exporter/base/util.h"
#include "exporter/summary/explain.h"
#include "exporter/summary/lookup.h"
#include "exporter/summary/verdicts.h"
#include "exporter/summary/wording.h"

#define SPREAD_INTERRUPTS                                                                                          \
    "Steer the interrupts to other CPUs with smp_affinity or rps_cpus, or keep @ off the CPUs that take them. If " \
    "it uses every CPU, spread them with more queues or irqbalance."

static const char *advice_for_family(const char *family)
{
    static const char *const advice[][2] = {
        {"kswapd", "Set memory.high on the cgroup that fills the memory, or add memory."},
        {"kcompactd", "Lower vm.compaction_proactiveness, or set transparent huge pages to madvise."},
        {"khugepaged", "Set transparent huge pages to madvise."},
        {"ksoftirqd", SPREAD_INTERRUPTS},
        {"irq", "Move that interrupt to a CPU that @ does not use, in /proc/irq/N/smp_affinity."},
        {"kworker", "Limit the I/O that gives them work with io.max, or confine them to other CPUs with "
                    "/sys/devices/virtual/workqueue/cpumask."},
        {"dmcrypt_write", "Limit the writer, or open the device with no_write_workqueue."},
        {"migration", "Look for frequent affinity changes, NUMA balancing or CPU hotplug."},
    };

    for (size_t i = 0; family && i < ARRAY_SIZE(advice); i++)
        if (streq(advice[i][0], family))
            return advice[i][1];
    return "Find what gives those threads their work, or keep @ off their CPUs.";
}

static void explain_kernel(struct finding *finding)
{
    const struct activity *victim = finding->verdict.victim;
    const struct example_stall *stall = &victim->examples[EXAMPLE_PLAIN];
    size_t n = 0;

    FOR_EACH_TALLY (one, victim->kernel_threads)
        n += one->us * 10 >= victim->figures.kernel_us;
    wording_begin(finding, "is delayed by kernel threads");
    buf_puts(&finding->text, n > 0 ? " to kernel threads, among them " : " to kernel threads");
    for (size_t i = 0; i < n; i++) {
        buf_printf(&finding->text, "%s%s (%.0f%%)", wording_separator(i, n), victim->kernel_threads[i].name,
                   100 * share_of(victim->kernel_threads[i].us, victim->figures.kernel_us));
        finding_add_culprit(finding, victim->kernel_threads[i].name);
    }
    buf_putc(&finding->text, '.');
    if (stall->holder.cgroup && streq(stall->holder.cgroup, "kernel") && stall->holder.comm)
        buf_printf(&finding->text, " %s held CPU %" PRIu64 " during one of its waits.", stall->holder.comm, stall->cpu);
    finding->cure.action = "relieve_kernel";
    cure_advise(&finding->cure, advice_for_family(finding->culprits[0]), victim);
}

static void explain_interrupts(const struct window *window, struct finding *finding)
{
    const struct activity *cpu = window_longest(window, SUBJECT_SOFTIRQ_CPU),
                          *vector = window_longest(window, SUBJECT_SOFTIRQ);

    wording_begin(finding, "is delayed by interrupts");
    buf_puts(&finding->text, " to soft and hard interrupts.");
    if (cpu && vector)
        buf_printf(&finding->text, " Softirqs took %.0f%% of CPU %s. The busiest kind on this node is %s.",
                   100 * share_of(cpu->figures.total_us, (window->to_ns - window->from_ns) / NS_PER_US), cpu->name,
                   vector->name);
    finding->cure.action = "spread_interrupts";
    cure_advise(&finding->cure, SPREAD_INTERRUPTS, finding->verdict.victim);
}

static void explain_realtime_limit(const struct settings *settings, struct finding *finding)
{
    const struct activity *victim = finding->verdict.victim;
    const struct example_stall *stall = &victim->examples[EXAMPLE_REALTIME];
    struct cure *cure = &finding->cure;

    wording_begin(finding, "is held by the limit on real-time tasks");
    buf_printf(&finding->text, " to the kernel's limit on real-time tasks, which stopped %s on CPU %" PRIu64 ".",
               stall->task.comm ?: "it", stall->cpu);
    if (settings->rt_runtime_us > 0)
        buf_printf(&finding->text, " sched_rt_runtime_us allows them %s of every %s.",
                   duration_us(settings->rt_runtime_us).text, duration_us(settings->rt_period_us).text);
    cure->action = "raise_realtime_limit";
    buf_puts(&cure->advice,
             "Let that thread sleep now and then, or lift the limit. Without it, a real-time thread that "
             "spins starves everything else on its CPU.");
    buf_puts(&cure->commands, "sysctl -w kernel.sched_rt_runtime_us=-1");
    buf_putc(&cure->commands, '\0');
    if (victim->figures.stall_us[STALL_FAIR_SERVER] == 0)
        return;
    buf_puts(&finding->text, " The kernel's fair server keeps a share of each CPU for normal tasks.");
    buf_printf(&cure->commands, "echo 0 > /sys/kernel/debug/sched/fair_server/cpu%" PRIu64 "/runtime", stall->cpu);
    buf_putc(&cure->commands, '\0');
}

/* The nearest cgroup that is at its memory.high, as the length of its path, or 0. */
static size_t find_memory_high(const struct settings *settings, const char *path)
{
    FOR_EACH_LEVEL (len, path) {
        const struct cgroup_settings *own = settings_of(settings, path, len);

        if (own->memory_high > 0 && own->memory_current >= own->memory_high / 10 * 9)
            return len;
    }
    return 0;
}

static void explain_blocked(const struct situation *situation, struct finding *finding)
{
    const struct activity *victim = finding->verdict.victim;
    const char *path = victim->path ?: "";
    size_t len = find_memory_high(situation->settings, path);
    const struct cgroup_settings *full = settings_of(situation->settings, path, len);
    struct cure *cure = &finding->cure;

    title_put(&finding->headline, victim);
    buf_puts(&finding->headline, " is blocked, and not short of CPU");
    title_put(&finding->text, victim);
    buf_printf(&finding->text,
               " was blocked on %s for %.0f%% of the time in which it had work, so the CPU is not the cause.",
               victim->figures.iowait_us > victim->figures.uninterruptible_us ? "I/O" : "memory or a kernel lock",
               100 * finding->verdict.share);
    cure->action = "take_profile";
    cure_list_cgroup(cure, path, strlen(path));
    cure_advise(cure, "Take an off-CPU profile of @ at /debug/pprof/offcpu to see where it blocks.", victim);
    buf_puts(&cure->advice, situation->has_profiles ? "" : " That needs --collector.stacks.");
    if (len == 0)
        return;
    buf_putc(&finding->text, ' ');
    title_put_path(&finding->text, path, len);
    buf_printf(&finding->text, " is at its memory.high of %" PRIu64 " MiB, where the kernel slows it down.",
               full->memory_high >> 20);
    cure_advise_path(cure, " If that is in reclaim, raise the memory.high of @.", path, len);
    cure_set_memory_high(cure, situation->settings, path, len, 4 * MAX(full->memory_high, full->memory_current));
}

/* A BPF scheduler can leave a CPU idle while it keeps a task in a queue. */
static void explain_held_in_queue(const struct situation *situation, struct finding *finding)
{
    wording_begin(finding, "waits while its CPU is idle");
    buf_printf(&finding->text,
               " while its CPU stayed idle. The BPF scheduler %s is in charge, and may have held it back.",
               situation->settings->bpf_scheduler);
    finding->cure.action = "check_scheduler";
    buf_puts(&finding->cure.advice, "Check the settings of the BPF scheduler, or try without it. "
                                    "sched_ext_queue_wait_seconds shows which of its queues is slow.");
    buf_puts(&finding->cure.advice, situation->options->sched_ext_queues ? "" : " That needs --sched-ext.queues.");
}

static void explain_node(const struct situation *situation, struct finding *finding)
{
    double slow_share = verdicts_slow_wakeup_share(situation->window);

    buf_puts(&finding->headline, "Tasks wait too long for a CPU");
    if (finding->verdict.victim->oldest_us < STARVED_US)
        buf_printf(&finding->text, "%.0f%% of the wakeups on this node waited more than 7.8 ms. ", 100 * slow_share);
    buf_puts(&finding->text,
             situation->has_cgroups ? "No one service stands out." : "Without cgroups, the cause is unknown.");
    finding->cure.action = "none";
    buf_puts(&finding->cure.advice, "See /stalls for the tasks that waited longest, and what held their CPUs.");
}

void explain_system(const struct situation *situation, struct finding *finding)
{
    const struct activity *victim = finding->verdict.victim;
    enum finding_cause cause = finding->verdict.cause;
    struct cure *cure = &finding->cure;

    if (victim->subject != SUBJECT_CGROUP) {
        explain_node(situation, finding);
    } else if (cause == FOUND_KERNEL) {
        explain_kernel(finding);
    } else if (cause == FOUND_INTERRUPT) {
        explain_interrupts(situation->window, finding);
    } else if (cause == FOUND_REALTIME_LIMIT) {
        explain_realtime_limit(situation->settings, finding);
    } else if (cause == FOUND_BLOCKED) {
        explain_blocked(situation, finding);
    } else if (cause == FOUND_STEAL) {
        wording_begin(finding, "is delayed by the hypervisor");
        buf_puts(&finding->text, " to the hypervisor, as steal time.");
        cure->action = "move_machine";
        buf_puts(&cure->advice, "Move this virtual machine, or give it dedicated CPUs. On a burstable instance, check "
                                "its CPU credits. No setting inside it helps.");
    } else if (cause == FOUND_IDLE && situation->settings->bpf_scheduler[0]) {
        explain_held_in_queue(situation, finding);
    } else if (cause == FOUND_IDLE) {
        wording_begin(finding, "waits for idle CPUs to wake up");
        buf_puts(&finding->text, " while the CPU that it was queued on stayed idle.");
        cure->action = "limit_idle_states";
        buf_puts(&cure->advice, "Limit deep C-states, or in a virtual machine use halt polling. Booting with idle=poll "
                                "keeps x86 CPUs awake altogether, at a cost in power. With core scheduling, the CPU "
                                "may have been kept idle for its sibling.");
    } else {
        wording_begin(finding, "waits for an unknown reason");
        buf_puts(&finding->text, ", and the exporter cannot tell what held the CPU.");
        cure->action = "none";
        buf_puts(&cure->advice, "See /stalls for its longest waits. If names have run out, raise --cgroup.max.");
    }
}
