"""Questions about the sched_cgroup_* metrics."""

import pytest

from harness import procfs
from harness.wait import wait_for
from harness.workload import ready, run_together

WAIT = "sched_cgroup_runqueue_wait_seconds"
CAUSE = "sched_cgroup_wait_cause_seconds_total"
CULPRIT = "sched_cgroup_wait_culprit_seconds_total"
THROTTLED = "sched_cgroup_throttled_seconds_total"
ONCPU = "sched_cgroup_oncpu_seconds_total"
INTERRUPTED = "sched_cgroup_interrupted_seconds_total"
DEEP = "--cgroup.depth=8"


def names(scrape):
    return {one.labels["cgroup"] for one in scrape.series("sched_cgroup_info")}


def named(exporter, *cgroups):
    """Runs something in each cgroup until it has series."""
    def have_series():
        present = names(exporter.scrape())
        missing = [cgroup for cgroup in cgroups if cgroup.name not in present]
        for cgroup in missing:
            cgroup.run_briefly()
        return not missing

    wait_for(have_series, what="names", interval=0.1)
    return cgroups


def kernel_cpu_seconds(machine, scrape, name):
    """Time on a CPU as cpu.stat counts it. A kernel with PARAVIRT_TIME_ACCOUNTING, known by a field, omits steal."""
    stolen = scrape.value(INTERRUPTED, cgroup=name, by="steal", default=0)
    is_omitted = stolen and b"\0prev_steal_time_rq\0" in machine.read_bytes("/sys/kernel/btf/vmlinux")
    return scrape.value(ONCPU, cgroup=name) - (stolen if is_omitted else 0)


def spin_together(*cgroups, seconds=0.4):
    """Lets the cgroups compete for one CPU, ahead of the host's other work. Returns their reports."""
    cpu = procfs.usable_cpus(cgroups[0].machine)[-1]
    with ready(*(one.workload("spin", seconds=seconds, cpu=cpu, nice=-10) for one in cgroups)) as spinners:
        return run_together(spinners)


def check_causes_add_up(scrape):
    totals = {}
    for one in scrape.series(CAUSE):
        totals[one.labels["cgroup"]] = totals.get(one.labels["cgroup"], 0) + one.value
    sums = {one.labels["cgroup"]: one.value for one in scrape.series(f"{WAIT}_sum")}
    assert totals == pytest.approx(sums, abs=1e-10) and sums


def ranked(exporter, victim):
    """A scrape in which the tick has caught up with the victim's culprits. Each CPU may hold back a millisecond."""
    def caught_up():
        scrape = exporter.scrape()
        check_causes_add_up(scrape)
        # A victim that has not run yet has no series.
        neighbor = scrape.value(CAUSE, cgroup=victim.name, cause="neighbor", default=0)
        return 0 <= round(neighbor - scrape.value(CULPRIT, cgroup=victim.name, default=0), 6) < 0.005 and scrape

    return wait_for(caught_up, 10, "the culprits to add up to the neighbor cause", interval=0.2)


def contend(exporter, victim, workloads, endless=()):
    """Runs workloads together, and the endless ones for just as long. Returns the metrics' growth and the reports."""
    with ready(*workloads) as running, ready(*endless) as beside:
        before = ranked(exporter, victim)
        for one in beside:
            one.start()
        reports = run_together(running)
    return ranked(exporter, victim) - before, reports


def outlast(exporter, victim, cpu, rivals, workloads):
    """The victim spins from before the rivals' workloads start until after they end, so it waits whenever they run.

    Returns the metrics' growth, the victim's report, and each rival's CPU time by the kernel.
    """
    with victim.workload("spin", seconds=600, cpu=cpu) as spinner, ready(*workloads) as running:
        before, used = ranked(exporter, victim), [rival.cpu_seconds() for rival in rivals]
        spinner.start()
        run_together(running)
        report = spinner.finish_early()
    used = [rival.cpu_seconds() - earlier for rival, earlier in zip(rivals, used)]
    return ranked(exporter, victim) - before, report, used


def check_shares(growth, victim, rivals, used):
    """Each rival's share of the blame is within 2 points of its share of the CPU."""
    blamed = [growth.value(CULPRIT, cgroup=victim.name, culprit=rival.name) for rival in rivals]
    assert [one / sum(blamed) for one in blamed] == pytest.approx([one / sum(used) for one in used], abs=0.02)
    assert sum(blamed) == pytest.approx(sum(used), rel=0.1)
    # On the host, other work takes a part of the CPU too, and rightly gets that part of the blame.
    if victim.machine.is_guest:
        assert sum(blamed) >= 0.9 * growth.value(f"{WAIT}_sum", cgroup=victim.name)
    for rival, seconds in zip(rivals, used):
        assert kernel_cpu_seconds(victim.machine, growth, rival.name) == pytest.approx(seconds, rel=0.03, abs=0.02)
