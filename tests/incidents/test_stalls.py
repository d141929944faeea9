"""/stalls names what held the CPU longest during a wait, on the CPU where the task waited."""

import json
import time

import pytest

from harness import procfs
from harness.wait import wait_for
from harness.workload import ready, run_together
from incidents.stage import by_default_on, delays, stall_of, stalls

pytestmark = by_default_on("6.1")


def start_and_await(guest, workload):
    workload.start()
    wait_for(lambda: procfs.task_state(guest, workload.pid) == "R", what="it to be runnable", interval=0.005)


def check_held_by(stall, hog, spinner, share):
    assert stall["ran"], stall
    assert (stall["cpu"], stall["ran"]["tid"], stall["ran"]["cgroup"]) == (1, spinner.pid, hog.name), stall
    assert stall["held_by"] == "task"
    assert share * stall["wait_seconds"] <= stall["held_seconds"] <= stall["wait_seconds"], stall


@pytest.mark.parametrize("mask, has_bystander", [(3, False), (1, True)], ids=["pulled", "moved"])
def test_a_wait_that_ends_on_another_cpu_names_the_hog_on_the_first(guest, exporter, tree, mask, has_bystander):
    """A task waits behind a real-time hog. Then the idle CPU 0 may pull it, or it is moved there, to a bystander."""
    victim, hog, bystander = tree.take(3)
    with ready(victim.workload("echo", cpu=1), hog.workload("spin", seconds=600, cpu=1, policy="fifo"),
               bystander.workload("spin", seconds=600, cpu=0, nice=19)) as (echo, spinner, other):
        earlier = procfs.run_delay_seconds(guest, echo.pid)
        if has_bystander:
            other.start()
        start_and_await(guest, spinner)
        start_and_await(guest, echo)
        time.sleep(0.05)
        guest.run(f"taskset -p {mask} {echo.pid}")
        echo.process.readline()
        delay = procfs.run_delay_seconds(guest, echo.pid) - earlier
        # The hog is still in the slice that caused the wait.
        stall = stall_of(exporter, victim, echo.pid, 0.05)
    assert stall["wait_seconds"] == pytest.approx(delay, rel=0.25)
    check_held_by(stall, hog, spinner, 0.5)


@pytest.mark.parametrize("hog_seconds, last_seconds, is_chopped", [(5, 0.001, False), (0.6, 0.03, True)],
                         ids=["one_slice", "many_slices"])
def test_the_longest_holder_is_named_and_not_the_last(guest, exporter, tree, hog_seconds, last_seconds, is_chopped):
    """A real-time hog holds the CPU, and another task runs briefly before the victim does.

    Where a ticker keeps preempting the hog, each of its slices is shorter than that task's one.
    """
    victim, hog, bystander = tree.take(3)
    with ready(victim.workload("echo", cpu=1), hog.workload("spin", seconds=600, cpu=1, policy="fifo"),
               bystander.workload("spin", seconds=last_seconds, cpu=1, policy="fifo"),
               bystander.workload("ticker", seconds=600, pause=0.01, cpu=1, policy="fifo2")) as loads:
        echo, spinner, last, ticker = loads
        earlier = procfs.run_delay_seconds(guest, echo.pid)
        if is_chopped:
            ticker.start()
        for one in (spinner, echo, last):
            start_and_await(guest, one)
        ongoing = stall_of(exporter, victim, echo.pid, hog_seconds, among="ongoing")
        spinner.finish_early()
        echo.process.readline()
        delay = procfs.run_delay_seconds(guest, echo.pid) - earlier
    stall = stall_of(exporter, victim, echo.pid, hog_seconds)
    assert stall["wait_seconds"] == pytest.approx(delay, rel=0.05)
    check_held_by(stall, hog, spinner, 0.6)
    check_held_by(ongoing, hog, spinner, 0.6)


def test_ongoing_waits_name_the_load_and_not_the_exporter(exporter, tree):
    """Both CPUs are full, so the exporter preempts the load whenever it looks."""
    [load] = tree.take(1)
    with ready(*(load.workload("spin", count=4, seconds=600, cpu=cpu) for cpu in (0, 1))) as spinners:
        pids, listed = [one.pid for one in spinners], []
        for one in spinners:
            one.start()
        wait_for(lambda: len(stalls(exporter, load.name)["ongoing"]) >= 4, what="ongoing waits", interval=0.2)
        for _ in range(30):
            listed += [one for one in stalls(exporter)["ongoing"] if one["task"]["pid"] in pids]
            time.sleep(0.1)
    for one in listed:
        assert one["ran"] and one["ran"]["pid"] != exporter.pid, json.dumps(one)
    # The test's own requests pass through other processes on CPU 0, and those are rightly named too.
    for cpu, share in enumerate((0.1, 0.8)):
        holders = [one["ran"]["pid"] for one in listed if one["cpu"] == cpu]
        assert holders.count(pids[cpu]) > share * len(holders), (pids, holders)


def test_a_service_s_waits_are_listed_beside_longer_ones_of_others(exporter, tree):
    """On CPU 1, 40 batch threads wait over 100 ms for each other. A service waits up to 20 ms for a third party."""
    service, batch, blocker = tree.take(3)
    inner = tree.make_below(service, "worker")
    with ready(inner.workload("ticker", seconds=1.5, pause=0.003, cpu=1, policy="fifo"),
               blocker.workload("ticker", seconds=1.5, pause=0.1, busy=0.02, cpu=1, policy="fifo"),
               batch.workload("spin", count=40, seconds=1.5, cpu=1)) as loads:
        report, *_ = run_together(loads)
    assert stall_of(exporter, service, loads[0].pid, 0.015)["wait_seconds"] <= max(b - a for a, b in delays(report))
    recent = stalls(exporter, service.name)["recent"]
    lengths = [one["wait_seconds"] for one in recent]
    assert {one["task"]["cgroup"] for one in recent} == {service.name}
    assert lengths == sorted(lengths, reverse=True)
    assert any(one["ran"] and one["ran"]["cgroup"] == blocker.name for one in recent), recent
    longest = stalls(exporter, batch.name)["recent"][0]
    assert longest["task"]["cgroup"] == batch.name and longest["wait_seconds"] > 0.08


def test_a_cgroup_that_never_waited_has_empty_lists(exporter, tree):
    [quiet] = tree.take(1)
    assert stalls(exporter, quiet.name) == {"ongoing": [], "recent": []}
    assert {one["task"]["cgroup"] for one in stalls(exporter, "kernel")["recent"]} <= {"kernel"}


@pytest.mark.parametrize("value", ["nothing", "/no/such.service", "k8s/no/such/pod", "", "%ff%fe", "%0d%0a%22", "%",
                                   "%25s%25n", "kernel%00x", "/" + "a" * 3000],
                         ids=lambda value: value[:16] or "empty")
def test_an_unknown_cgroup_is_refused(exporter, value):
    response = exporter.request(f"/stalls?cgroup={value}")
    assert response.status == 400 and "cgroup" in response.body.decode(), response
    assert stalls(exporter).keys() >= {"ongoing", "recent"}
