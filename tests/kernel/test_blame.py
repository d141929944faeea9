"""Causes and culprits, in scenes that need no cgroup controller and so can run on the host too."""

import contextlib
import json
import signal
import threading

import pytest

from harness import procfs
from harness.blame import (CAUSE, CULPRIT, DEEP, INTERRUPTED, ONCPU, WAIT, check_causes_add_up, check_shares, contend,
                           named, outlast)
from harness.cgroups import Tree
from harness.exporter import Exporter
from harness.wait import wait_for
from harness.workload import Workload, ready

pytestmark = pytest.mark.slow_on("6.1", "6.12")


@pytest.fixture(scope="module")
def tree(machine):
    with Tree(machine) as made:
        made.cgroups = made.make_all(*(f"c{i}" for i in range(20)))
        yield made


@pytest.fixture(scope="module")
def exporter(machine, tree):
    with Exporter(machine, DEEP, "--no-collector.softirq") as running:
        yield running


@pytest.fixture
def cpu(machine):
    return procfs.usable_cpus(machine)[-1]


def test_culprits_by_nice_get_their_share_of_the_cpu(exporter, tree, cpu):
    victim, *hogs = named(exporter, *tree.cgroups[:4])
    loads = [hog.workload("spin", seconds=2, cpu=cpu, nice=nice) for hog, nice in zip(hogs, (0, -3, -6))]
    growth, report, used = outlast(exporter, victim, cpu, hogs, loads)
    check_shares(growth, victim, hogs, used)
    # The kernel's figure leaves out the time that the idle CPU took to wake up, which is long on a busy hypervisor.
    waited = growth.value(f"{WAIT}_sum", cgroup=victim.name) - growth.value(CAUSE, cgroup=victim.name, cause="idle")
    assert waited == pytest.approx(report.all_run_delay_seconds, rel=0.03), growth.series(CAUSE, cgroup=victim.name)


def test_culprits_too_light_for_a_name_are_summed_as_the_rest(exporter, tree, cpu):
    victim, *rivals = named(exporter, *tree.cgroups[10:])
    loads = [rival.workload("spin", seconds=0.005, cpu=cpu) for rival in rivals]
    growth, _, used = outlast(exporter, victim, cpu, rivals, loads)
    assert growth.value(CULPRIT, cgroup=victim.name) >= 0.5 * sum(used) > 0
    assert growth.value(CULPRIT, cgroup=victim.name, culprit="rest") > 0.005


def test_a_long_wait_is_listed_with_the_task_that_held_its_cpu(exporter, tree, cpu):
    [pair] = named(exporter, tree.cgroups[9])
    pids = []

    def listed():
        """Of two FIFO threads the second waits out the first. A bystander's longer wait may displace it."""
        with pair.workload("spin", count=2, seconds=0.2, cpu=cpu, policy="fifo") as spinners:
            pids.append(spinners.pid)
            spinners.run()
        stalls = json.loads(exporter.request("/stalls").body)["recent"]
        assert [one["wait_seconds"] for one in stalls] == sorted((one["wait_seconds"] for one in stalls), reverse=True)
        return next((one for one in stalls if one["task"]["pid"] in pids and one["wait_seconds"] > 0.15), None)

    stall = wait_for(listed, 15, "the wait in /stalls", interval=0.3)
    pid = stall["task"]["pid"]
    holder = {"comm": "workload", "pid": pid, "tid": pid, "cgroup": pair.name, "policy": "fifo", "rt_priority": 1}
    assert (stall["cpu"], stall["ran"]) == (cpu, holder)
    assert stall["task"] != holder and stall["task"] | {"tid": pid} == holder


def test_own_threads_and_a_low_priority_are_not_a_neighbor_s_fault(exporter, tree, cpu):
    busy, polite = named(exporter, *tree.cgroups[4:6])
    growth, _ = contend(exporter, busy, [busy.workload("spin", count=3, seconds=0.7, cpu=cpu, nice=-10),
                                         polite.workload("spin", seconds=0.7, cpu=cpu, nice=19)])
    # Whenever one of the three ran, the other two waited for it. While it was interrupted, they waited for that.
    own = growth.value(CAUSE, cgroup=busy.name, cause="self")
    ran = growth.value(ONCPU, cgroup=busy.name) - growth.value(INTERRUPTED, cgroup=busy.name)
    assert own == pytest.approx(2 * ran, rel=0.1) and own > 0.3, growth.series(CAUSE, cgroup=busy.name)
    assert growth.value(CAUSE, cgroup=polite.name, cause="low_priority") == growth.value(CAUSE, cgroup=polite.name) > 0


def test_a_wait_is_charged_to_the_waiter_and_not_to_its_waker(machine, exporter, tree, cpu):
    waker, waiter = tree.cgroups[6:8]
    growth, _ = contend(exporter, waiter, [waker.workload("pingpong", count=1000, path=waiter.folder, cpu=cpu)])
    for one in (waker, waiter):
        assert growth.value(f"{WAIT}_count", cgroup=one.name) == pytest.approx(1000, rel=0.05)


def test_blocked_time_goes_to_the_cgroup(exporter, tree):
    blocked = tree.cgroups[8]
    growth, [report] = contend(exporter, blocked,
                               [blocked.workload("block", state="uninterruptible", count=10, seconds=0.01)])
    seconds = growth.value("sched_cgroup_blocked_seconds_total", cgroup=blocked.name, state="uninterruptible")
    assert 0.8 * report.held_seconds <= seconds <= 2 * report.wall_seconds


@contextlib.contextmanager
def prompt_agent(machine):
    """Keeps a guest's agent, and the commands that it starts meanwhile, from queuing behind the load."""
    if machine.is_guest:
        machine.run("renice -15 -p 1")
    try:
        yield
    finally:
        if machine.is_guest:
            machine.run("renice 0 -p 1")


def test_overload_leaves_little_unknown_and_no_counter_falls(machine, exporter, tree):
    """Each of 20 cgroups has 19 culprits, of which 5 get a name. Then 10 cgroups stop, so that the names change."""
    scrapes, stop = ([], []), threading.Event()

    def scrape(into):
        while not stop.wait(0.4):
            into.append(exporter.scrape())

    def per_thread(file):
        return machine.run("cat " + " ".join(f"/proc/{one.pid}/task/*/{file}" for one in spinners)).stdout.splitlines()

    def kernel_delay():
        return sum(int(line.split()[1]) for line in per_thread("schedstat")) / 1e9

    all_names = [one.name for one in tree.cgroups]
    scrapers = [threading.Thread(target=scrape, args=(into,)) for into in scrapes]
    machine.run(f"renice -n -15 -p {exporter.pid}")
    with ready(*(one.workload("spin", count=10, seconds=120) for one in tree.cgroups)) as spinners, \
            prompt_agent(machine):
        before, delay_before = exporter.scrape(), kernel_delay()
        for one in (*spinners, *scrapers):
            one.start()
        try:
            # They are stopped, not ended, so that the kernel's figure can still be read and covers all.
            for half, thread_seconds in ((spinners[::2], 350), (spinners[1::2], 650)):
                wait_for(lambda: scrapes[0] and (scrapes[0][-1] - before).value(f"{WAIT}_sum") > thread_seconds, 60)
                for one in half:
                    one.process.signal(signal.SIGSTOP)
            wait_for(lambda: all(") T " in line for line in per_thread("stat")))
        finally:
            stop.set()
            for scraper in scrapers:
                scraper.join()
        after, run_delay = exporter.scrape(), kernel_delay() - delay_before
    growth = after - before
    assert growth.value(f"{WAIT}_sum", cgroup=all_names) == pytest.approx(run_delay, rel=0.05)
    # A switch that the kernel does not report leaves the slices on both sides of it unknown.
    unreported = growth.value("sched_exporter_dropped_total", reason="unpaired")
    allowed = 0.02 + 3 * unreported / growth.value("sched_context_switches_total")
    assert growth.value(CAUSE, cgroup=all_names, cause="unknown") <= allowed * run_delay
    assert unreported == 0 or not machine.is_guest

    for series in scrapes:
        highest = {}
        for one in (before, *series, after):
            check_causes_add_up(one)
            assert max(len(one.series(CULPRIT, cgroup=name)) for name in all_names) <= 6
            for labels, value in one.series(CULPRIT):
                key = labels["cgroup"], labels["culprit"]
                assert value >= highest.get(key, 0), key
                highest[key] = value
    assert max(sum(victim == name for victim, _ in highest) for name in all_names) > 6, "the culprits never changed"


def test_a_moved_task_is_charged_to_its_new_cgroup(machine, exporter, tree, cpu):
    old, new = named(exporter, *tree.make_all("old", "new"))
    with Workload(machine, "sleep", cgroup=old.folder, count=50, seconds=0.004) as sleeper:
        wait_for(lambda: "running" not in machine.read(f"/proc/{sleeper.pid}/syscall"), what="the workload to block")
        new.add(sleeper.pid)
        before = exporter.scrape()
        sleeper.run()
    growth = exporter.scrape() - before
    assert growth.value(f"{WAIT}_count", cgroup=old.name) == 0
    assert growth.value(f"{WAIT}_count", cgroup=new.name) >= 45
