/* SPDX-License-Identifier: MIT */
/* A cgroup that waits for its own threads has too many of them, or has them on too few of the CPUs. */
#include <inttypes.h>
#include <sys/param.h>

#include "exporter/base/util.h"
#include "exporter/summary/explain.h"
#include "exporter/summary/wording.h"

static void tell_busiest(struct finding *finding)
{
    const struct activity *victim = finding->verdict.victim;
    const char *holder = victim->examples[EXAMPLE_SELF].holder.comm;
    size_t n = 0;

    FOR_EACH_TALLY (one, victim->threads)
        n += one->us * 10 >= victim->figures.sampled_us;
    buf_puts(&finding->text, n > 0 ? " Its busiest threads are " : "");
    for (size_t i = 0; i < n; i++)
        buf_printf(&finding->text, "%s%s (%.0f%%)%s", wording_separator(i, n), victim->threads[i].name,
                   100 * share_of(victim->threads[i].us, victim->figures.sampled_us), i + 1 == n ? "." : "");
    if (n == 0 && holder)
        buf_printf(&finding->text, " The longest wait was for %s.", holder);
}

void explain_self(const struct situation *situation, struct finding *finding)
{
    const struct activity *victim = finding->verdict.victim;
    const char *busiest = victim->threads[0].name ?: victim->examples[EXAMPLE_SELF].holder.comm;
    struct cure *cure = &finding->cure;

    wording_begin(finding, "is delayed by its own threads");
    buf_puts(&finding->text, " while its own threads ran.");
    if (victim->figures.slow_wakeups_us > 0)
        buf_printf(&finding->text, " Threads that had just been woken waited for %s in all.",
                   duration_us(victim->figures.slow_wakeups_us).text);
    tell_busiest(finding);
    cure->action = "fewer_threads";
    cure_advise(cure, "Run fewer busy threads in @, or move them to a cgroup of their own with a low weight.", victim);
    if (busiest) {
        buf_puts(&cure->advice, " Begin with ");
        cure_put_word(&cure->advice, busiest, strlen(busiest));
        buf_putc(&cure->advice, '.');
    }
    if (victim->path)
        cure_list_cgroup(cure, victim->path, strlen(victim->path));
}

/* The nearest cpuset at or above a cgroup, or else all the CPUs. */
static struct cgroup_settings cpuset_at(const struct settings *settings, const char *path, size_t len)
{
    struct cgroup_settings all = {.n_cpus = settings->n_cpus};

    for (; len > 1; len = cgroup_parent_len(path, len))
        if (settings_of(settings, path, len)->n_cpus > 0)
            return *settings_of(settings, path, len);
    memcpy(all.cpus, settings->cpus, sizeof(all.cpus));
    return all;
}

/* Widens each cpuset on the path that is narrower than its parent's, from the top down. */
static void widen_cpusets(const struct settings *settings, const char *path, size_t len, struct cure *cure)
{
    if (len <= 1)
        return;

    size_t parent_len = cgroup_parent_len(path, len);
    widen_cpusets(settings, path, parent_len, cure);
    if (cpuset_at(settings, path, len).n_cpus < cpuset_at(settings, path, parent_len).n_cpus)
        cure_set_cpus(cure, settings, path, len, settings->cpus);
}

static void explain_confined(const struct situation *situation, struct finding *finding)
{
    const struct settings *settings = situation->settings;
    const struct activity *victim = finding->verdict.victim;
    const struct example_stall *stall = &victim->examples[EXAMPLE_SELF];
    const char *path = victim->path ?: "";
    struct cgroup_settings cpuset = cpuset_at(settings, path, strlen(path));
    struct cure *cure = &finding->cure;
    char arguments[CPU_LIST_LEN + 8];

    if (cpuset.path && cpuset.n_cpus < settings->n_cpus && stall->n_allowed_cpus >= cpuset.n_cpus) {
        buf_printf(&finding->text, " The reason is its cpuset, which has only CPU %s.", cpuset.cpus);
        if (manager_of(path, strlen(path)).manager == MANAGER_KUBELET) {
            cure_advise(cure, "Request more whole CPUs for @, so that kubelet widens its cpuset.", victim);
            return;
        }
        cure_advise(cure, "Widen the cpuset of @.", victim);
        if (settings->cpus[0])
            widen_cpusets(settings, path, strlen(path), cure);
        return;
    }
    buf_printf(&finding->text,
               " The reason is the affinity of its threads, which allows %" PRIu64 " of %" PRIu64 " CPUs.",
               stall->n_allowed_cpus, cpuset.n_cpus);
    cure_advise(cure, "Widen the CPU affinity of the threads of @, or pin each to a CPU of its own.", victim);
    snprintf(arguments, sizeof(arguments), "-p -c %s", cpuset.cpus);
    if (cpuset.cpus[0])
        cure_for_threads(cure, settings, victim, stall->task.pid, "taskset", arguments);
}

void explain_placement(const struct situation *situation, struct finding *finding)
{
    const struct activity *victim = finding->verdict.victim;
    const struct example_stall *stall = &victim->examples[EXAMPLE_SELF];
    struct cure *cure = &finding->cure;

    wording_begin(finding, "waits while a CPU is idle");
    buf_printf(&finding->text, " while its own threads shared CPU %" PRIu64 " and CPU %" PRIu64 " was idle.",
               stall->cpu, stall->idle_cpu);
    cure->action = "spread_threads";
    if (victim->path)
        cure_list_cgroup(cure, victim->path, strlen(victim->path));
    if (stall->kind == STALL_CONFINED) {
        explain_confined(situation, finding);
    } else {
        if (stall->kind == STALL_ISOLATED)
            buf_puts(&finding->text,
                     " The reason is isolcpus: the kernel does not move threads between isolated CPUs.");
        else
            buf_printf(&finding->text, " They may run there, but the %s did not move them.",
                       situation->settings->bpf_scheduler[0] ? "BPF scheduler" : "kernel's load balancer");
        cure_advise(cure, "Pin each busy thread of @ to a CPU of its own", victim);
        buf_puts(&cure->advice, stall->kind == STALL_ISOLATED ? ", as isolcpus requires." : ".");
        buf_printf(&cure->commands, "taskset -p -c %" PRIu64 " %" PRIu64, stall->idle_cpu, stall->task.tid);
        buf_putc(&cure->commands, '\0');
    }
    tell_busiest(finding);
}
