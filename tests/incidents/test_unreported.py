"""A wait whose events the kernel did not all report is dropped and counted, and never invented.

The guests' kernels report everything. To withhold events, a test puts the thread's entry in the exporter's table back
as it was before them.
"""

import time

import pytest

from harness import procfs
from harness.blame import ranked
from harness.maps import Entry
from harness.wait import wait_for
from incidents.stage import by_default_on, slow_case, stalls, waited

pytestmark = by_default_on("6.1")

ASLEEP_SECONDS = 1


def await_sleep(guest, pid):
    wait_for(lambda: "running" not in guest.read(f"/proc/{pid}/syscall"), what="the thread to block")


@pytest.mark.parametrize("is_new", [True, slow_case(False)], ids=["first_seen_at_the_wakeup", "seen_before"])
def test_a_wakeup_is_not_paired_with_a_much_later_switch(guest, exporter, tree, is_new):
    """A thread's wakeup is reported, but not that it then runs and sleeps. A second later it is woken again."""
    victim, hog = tree.take(2)
    with victim.workload("echo", cpu=1) as echo, hog.workload("spin", seconds=600, cpu=1, policy="fifo") as spinner:
        await_sleep(guest, echo.pid)
        entry = Entry(exporter, echo.pid)
        if is_new:
            entry.write(bytes(len(entry.read())))
        for one in (spinner, echo):
            one.start()
            wait_for(lambda: procfs.task_state(guest, one.pid) == "R", what="it to be runnable")
        woken = entry.read()
        spinner.finish_early()
        echo.process.readline()
        await_sleep(guest, echo.pid)
        entry.write(woken)
        time.sleep(ASLEEP_SECONDS)

        before, earlier = ranked(exporter, victim), procfs.run_delay_seconds(guest, echo.pid)
        assert [one for one in stalls(exporter)["ongoing"] if one["task"]["tid"] == echo.pid] == []
        echo.process.send()
        echo.process.readline()
        await_sleep(guest, echo.pid)
        growth, delay = ranked(exporter, victim) - before, procfs.run_delay_seconds(guest, echo.pid) - earlier
        assert waited(growth, victim) < delay + 0.2 * ASLEEP_SECONDS
        assert growth.value("sched_exporter_dropped_total", reason="unpaired") == 1

        # Its next wait is a sample again.
        echo.process.send()
        echo.process.readline()
        later = exporter.scrape() - before
    assert waited(later, victim) > waited(growth, victim)
    assert later.value("sched_exporter_dropped_total", reason="unpaired") == 1


@by_default_on()
def test_a_wakeup_that_came_to_nothing_does_not_turn_a_sleep_into_a_wait(guest, exporter, tree):
    """A switch-out can mistake an earlier wakeup for one in progress, and begin a wait for a thread that sleeps on."""
    victim, hog = tree.take(2)
    with victim.workload("echo", cpu=1) as echo, hog.workload("spin", seconds=600, cpu=1, policy="fifo") as spinner:
        await_sleep(guest, echo.pid)
        entry = Entry(exporter, echo.pid)
        for one in (spinner, echo):
            one.start()
            wait_for(lambda: procfs.task_state(guest, one.pid) == "R", what="it to be runnable")
        start_offset = entry.read().index(entry.field("wait_since_ns"))
        spinner.finish_early()
        echo.process.readline()
        await_sleep(guest, echo.pid)
        asleep = entry.read()
        entry.write(asleep[:start_offset] + entry.field("switched_ns") + asleep[start_offset + 8:])
        time.sleep(ASLEEP_SECONDS)

        before, earlier = ranked(exporter, victim), procfs.run_delay_seconds(guest, echo.pid)
        echo.process.send()
        echo.process.readline()
        await_sleep(guest, echo.pid)
        growth, delay = ranked(exporter, victim) - before, procfs.run_delay_seconds(guest, echo.pid) - earlier
    assert 0 < waited(growth, victim) < delay + 0.2 * ASLEEP_SECONDS
