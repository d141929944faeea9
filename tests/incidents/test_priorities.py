"""`low_priority` means that the victim asked to go last, at the time when it waited."""

import uuid

import pytest

from harness.blame import CULPRIT, THROTTLED, WAIT, contend, ranked
from harness.cgroups import Cgroup
from harness.procfs import pretend_cpus
from harness.wait import wait_for
from harness.workload import ready, run_together
from incidents.stage import (by_default_on, causes, delays, length, only_on, slow_case, stall_of, stalls,
                             start_exporter, waited)

HOST_WAIT = "sched_runqueue_wait_seconds"

pytestmark = by_default_on("6.1")
# Linux 5.10 has no cpu.idle.
with_cpu_idle = only_on("6.1", "6.12", "newest")


def tick_beside_a_service(exporter, tree, cgroup, name_of, **flags):
    """12 tickers share CPU 1 with a service that is 70% busy. name_of() gives the name that they count under.

    Returns the metrics' growth, the tickers' report, the cgroup of that name, and the service.
    """
    [service] = tree.take(1)
    # With the service's own period of 20 ms, they would settle into its pauses and hardly wait.
    with ready(cgroup.workload("ticker", count=12, seconds=0.8, pause=0.012, cpu=1, **flags),
               service.workload("ticker", seconds=0.8, pause=0.006, busy=0.014, cpu=1)) as both:
        victim = Cgroup(tree.machine, "", wait_for(name_of, what="the tickers' name", interval=0.2))
        before = ranked(exporter, victim)
        report, _ = run_together(both)
    return ranked(exporter, victim) - before, report, victim, service


def check_went_last(exporter, growth, report, victim):
    """Neither SchedServiceDelayedByNeighbor nor SchedNodeLatencyHigh has anything to go on."""
    cause, late = causes(growth, victim), length(delays(report))
    assert late > 0.3, "the scene did not come about"
    # By the kernel, and not by the tickers' clock, which also counts how late a busy host makes their timers.
    delay = report.run_delay_seconds + report.others_run_delay_seconds
    assert cause["low_priority"] == sum(cause.values()) >= 0.9 * delay, (cause, delay)
    assert growth.value(CULPRIT, cgroup=victim.name) == 0
    assert growth.value(f"{HOST_WAIT}_sum", priority="low") >= cause["low_priority"] - 1e-6
    assert growth.value(f"{HOST_WAIT}_count", priority="low") >= growth.value(f"{WAIT}_count", cgroup=victim.name)
    assert stalls(exporter, victim.name)["recent"] == []


@with_cpu_idle
@pytest.mark.parametrize("idle, tickers", [(".", "child"), ("background", "background")], ids=["above", "within"])
def test_a_cgroup_with_cpu_idle_asked_to_go_last(exporter, tree, idle, tickers):
    """The tickers are in a child of a service with cpu.idle=1, or only that child has the setting."""
    [batch] = tree.take(1)
    batch.set("cgroup.subtree_control", "+cpu")
    child = tree.make_below(batch, tickers)
    # A child's cpu.idle has no say between the services, so at equal weights the tickers would hardly wait.
    batch.set("cpu.weight", 1)
    batch.set(f"{idle}/cpu.idle", 1)
    growth, report, victim, _ = tick_beside_a_service(exporter, tree, child, lambda: batch.name)
    check_went_last(exporter, growth, report, victim)


@with_cpu_idle
def test_cpu_idle_counts_only_while_it_is_set_and_not_for_real_time_tasks(exporter, tree):
    batch, hog = tree.take(2)
    batch.set("cpu.idle", 1)
    growth, _ = contend(exporter, batch, [batch.workload("spin", count=2, seconds=0.2, cpu=1, policy="fifo")])
    assert causes(growth, batch)["self"] > 0.15 and causes(growth, batch)["low_priority"] < 0.05

    batch.set("cpu.idle", 0)
    growth, [report] = contend(exporter, batch, [batch.workload("spin", seconds=0.4, cpu=1)],
                               [hog.workload("spin", seconds=600, cpu=1)])
    assert causes(growth, batch)["low_priority"] == 0
    assert causes(growth, batch)["neighbor"] >= 0.7 * report.run_delay_seconds > 0.05


POD_PATHS = {
    "cgroupfs": "kubepods/{qos}/pod{uid}/{id}",
    "systemd": "kubepods.slice/kubepods-{qos}.slice/kubepods-{qos}-pod{uid_}.slice/cri-containerd-{id}.scope",
}


def tick_in_a_pod(exporter, tree, driver, qos):
    uid, container = str(uuid.uuid4()), uuid.uuid4().hex * 2
    cgroup = tree.make(POD_PATHS[driver].format(qos=qos, uid=uid, uid_=uid.replace("-", "_"), id=container))

    def name():
        found = exporter.scrape().series("sched_cgroup_info", container_id=container, qos=qos)
        return found and found[0].labels["cgroup"]

    return tick_beside_a_service(exporter, tree, cgroup, name)


@only_on("5.10", "6.1", "6.12")
@pytest.mark.parametrize("driver", POD_PATHS)
def test_a_best_effort_pod_asked_to_go_last(exporter, tree, driver):
    """Only its path says so. kubelet gives it the least weight, and leaves its tasks' priority alone."""
    top = tree.make(POD_PATHS[driver].split("/")[0])
    top.set("cpu.weight", 1)
    growth, report, victim, _ = tick_in_a_pod(exporter, tree, driver, "besteffort")
    check_went_last(exporter, growth, report, victim)


@only_on("6.1", "6.12")
def test_a_burstable_pod_did_not(exporter, tree):
    tree.make("kubepods").set("cpu.weight", 1)
    growth, _, victim, service = tick_in_a_pod(exporter, tree, "cgroupfs", "burstable")
    assert causes(growth, victim)["low_priority"] == 0
    # Most of the remainder is the tickers' wait for each other.
    assert growth.value(CULPRIT, cgroup=victim.name, culprit=service.name) > 0.1 * waited(growth, victim)
    # Its waits are listed, and can be asked for by its path as well as by its name.
    [info] = growth.series("sched_cgroup_info", cgroup=victim.name)
    assert info.labels["path"] != victim.name
    listed = wait_for(lambda: stalls(exporter, info.labels["path"])["recent"], what="its waits", interval=0.2)
    assert {one["task"]["cgroup"] for one in listed} == {victim.name}


@pytest.mark.parametrize("flags, goes_last", [({"nice": 1}, False), ({"nice": 9}, False), ({"policy": "batch"}, False),
                                              ({"nice": 10}, True), slow_case({"policy": "idle"}, True)],
                         ids=["nice1", "nice9", "batch", "nice10", "idle"])
def test_a_slightly_lower_priority_does_not_excuse_a_hog(exporter, tree, flags, goes_last):
    """A spinner has a cgroup to itself, beside a hog of weight 400. Its own priority has no say in that contest."""
    victim, hog = tree.take(2)
    hog.set("cpu.weight", 400)
    spinner = victim.workload("spin", seconds=0.5, cpu=1, **flags)
    growth, [report] = contend(exporter, victim, [spinner], [hog.workload("spin", seconds=600, cpu=1)])
    cause = causes(growth, victim)
    assert report.run_delay_seconds > 0.25, "the scene did not come about"
    assert growth.value(f"{HOST_WAIT}_sum", priority="low") >= 0.95 * report.run_delay_seconds
    if goes_last:
        assert cause["low_priority"] == sum(cause.values()) >= 0.95 * report.run_delay_seconds, cause
        # It also waited while it was starting, before it had lowered its priority.
        assert [one for one in stalls(exporter, victim.name)["recent"] if one["task"].items() >= flags.items()] == []
    else:
        assert cause["low_priority"] == 0, cause
        assert growth.value(CULPRIT, cgroup=victim.name, culprit=hog.name) >= 0.8 * report.run_delay_seconds, cause
        assert stall_of(exporter, victim, spinner.pid, 0.004)["ran"]["cgroup"] == hog.name


def inherit(exporter, holder, endless=(), **flags):
    """Returns the metrics' growth and the holder's report. Only a few short waits are those of a real-time task."""
    load = holder.workload("inherit", count=10, pause=0.13, cpu=1, peer=0, **flags)
    growth, [report] = contend(exporter, holder, [load], endless)
    assert report.boosts >= 4 and report.off_cpu_seconds > 0.7, "the scene did not come about"
    assert growth.value(f"{HOST_WAIT}_sum", priority="realtime") < 0.1 * report.off_cpu_seconds, causes(growth, holder)
    assert growth.value("sched_exporter_dropped_total", reason="unpaired") == 0
    return growth, report


def check_boost_out_of_quota(exporter, tree):
    """A throttled thread holds a priority-inheritance mutex. A FIFO thread that wants it lifts it out of the quota."""
    [holder] = tree.take(1)
    holder.set("cpu.max", "10000 100000")
    growth, report = inherit(exporter, holder)
    assert growth.value(THROTTLED, cgroup=holder.name) == pytest.approx(report.off_cpu_seconds, rel=0.2)
    assert waited(growth, holder) < 0.2 * report.off_cpu_seconds, causes(growth, holder)


def test_a_boost_does_not_turn_throttled_time_into_a_wait(exporter, tree):
    check_boost_out_of_quota(exporter, tree)


@by_default_on()
def test_a_boost_counts_alike_where_cpus_lend_their_rows(guest, tree):
    """The boost is counted on CPU 0, where more cgroups run than it has rows for."""
    others = tree.make_all(*(f"sleeper{number}" for number in range(100)))
    with start_exporter(guest, pretend_cpus(guest, 256)) as exporter, \
            ready(*(one.workload("sleep", count=2000, seconds=0.1, cpu=0) for one in others)) as sleepers:
        for one in sleepers:
            one.start()
        wait_for(lambda: exporter.scrape().value("sched_exporter_shared_row_updates_total") > 1000, interval=0.5)
        check_boost_out_of_quota(exporter, tree)
        scrape = exporter.scrape()
    assert [one.name for one in others if scrape.value(THROTTLED, cgroup=one.name) > 0] == []


@by_default_on()
def test_a_boost_to_a_lower_nice_value_leaves_a_thread_throttled(exporter, tree):
    """Only a real-time priority lifts a thread out of its quota."""
    [holder] = tree.take(1)
    holder.set("cpu.max", "10000 100000")
    growth, report = inherit(exporter, holder, nice=-1)
    assert growth.value(THROTTLED, cgroup=holder.name) > 0.8 * report.off_cpu_seconds
    assert waited(growth, holder) < 0.1 * report.off_cpu_seconds, causes(growth, holder)


@by_default_on()
def test_a_boost_does_not_turn_a_low_priority_wait_into_a_real_time_one(exporter, tree):
    """The holder is at nice 19 and weight 5, behind a hog, so each boost finds it in a long wait."""
    holder, hog = tree.take(2)
    holder.set("cpu.weight", 5)
    growth, report = inherit(exporter, holder, [hog.workload("spin", seconds=600, cpu=1)], nice=19)
    assert causes(growth, holder)["low_priority"] >= 0.8 * report.off_cpu_seconds, causes(growth, holder)
