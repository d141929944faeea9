"""--report."""

import os
import pty
import re
import signal
import subprocess

import pytest

from harness import procfs
from harness.blame import DEEP
from harness.cgroups import Tree
from harness.programs import calls, install
from harness.wait import wait_for
from harness.workload import Workload, ready

UNITS = {"ns": 1e-9, "us": 1e-6, "ms": 1e-3, "s": 1}


def histogram(text, title):
    """Maps each row's upper bound, as printed, to its count."""
    found = re.search(rf"^{title}: (\d+) samples.*\n((?:.* -> .*\n)*)", text, re.M)
    rows = {bound: int(count) for bound, count in re.findall(r"-> (.*?) +: (\d+)", found[2])}
    assert sum(rows.values()) == int(found[1])
    return rows


def is_measuring(machine, process):
    """The thread for the log starts last, and after that the main thread waits only between its ticks."""
    return (len(procfs.thread_ids(machine, process.pid)) >= 3
            and "futex" in machine.read(f"/proc/{process.pid}/wchan"))


def test_it_names_the_victim_and_its_culprit(live):
    cpu = procfs.usable_cpus(live)[-1]
    with Tree(live) as tree:
        victim, hog = tree.make_all("victim", "hog\x1b[2J")
        with ready(*(one.workload("spin", seconds=60, cpu=cpu, nice=-15) for one in (victim, hog))) as spinners:
            for spinner in spinners:
                spinner.start()
            result = live.run(f"{live.program('sched_exporter')} --report 0.6s --report.count=2 {DEEP}")
    reports = result.stdout.split("Measured for ")[1:]
    assert len(reports) == 2 and result.stderr == "" and "\x1b" not in result.stdout
    for report in reports:
        for title in ("Run-queue wait", "On a CPU", "Off the CPU"):
            assert histogram(report, title), report
        found = re.search(rf"^  {victim.name}: ([\d.]+) (\w+) in \d+ waits\n((?:    .*\n)*)", report, re.M)
        length, unit = report.split()[:2]
        assert 0.25 / 0.6 < float(found[1]) * UNITS[found[2]] / (float(length) * UNITS[unit]) < 0.55 / 0.6
        # The hog can be blamed only for the percentage that the hypervisor left.
        left = 100 - sum(map(int, re.findall(r"cause +(\d+)% .* steal$", found[3], re.M)))
        assert int(re.search(rf"culprit +(\d+)% .* {tree.name}/hog\ufffd1b", found[3])[1]) > left / 2, report


def test_it_shows_the_softirq_time_of_a_sender_and_not_of_a_spinner(live):
    """Loopback delivers each datagram in a softirq, inside the sender's system call."""
    cpu = procfs.usable_cpus(live)[-1]
    with Tree(live) as tree:
        sender, spinner = tree.make_all("sender", "spinner")
        with ready(sender.workload("packets", count=10**12, cpu=cpu, nice=-15),
                   spinner.workload("spin", seconds=60, cpu=cpu, nice=-15)) as loads:
            for load in loads:
                load.start()
            report = live.run(f"{live.program('sched_exporter')} --report 1s {DEEP} --filter.cgroup={tree.name}").stdout
    sections = re.findall(r"^Who lost time to (?:the )?(\w+) while on a CPU\n((?:  .*\n)*)", report, re.M)
    lost = {(cgroup, by): int(percent) for by, section in sections
            for cgroup, percent in re.findall(r"^  (\S+): .*, (\d+)% of its .* on a CPU$", section, re.M)}
    sender_share, spinner_share = (lost.get((one.name, "interrupts"), 0) / (100 - lost.get((one.name, "hypervisor"), 0))
                                   for one in (sender, spinner))
    assert sender_share > max(0.1, 2 * spinner_share), report


@pytest.mark.parametrize("by", ["pid", "tid"])
def test_each_task_gets_a_histogram_and_ctrl_c_prints_what_there_is(live, by):
    with Workload(live, "spin", count=3, seconds=0.3, nice=-10, cpu=procfs.usable_cpus(live)[-1]) as spinner:
        tids = procfs.thread_ids(live, spinner.pid)
        command = f"exec {live.program('sched_exporter')} --report=1h --report.by={by} --filter.pid={spinner.pid}"
        with live.spawn(command) as report:
            wait_for(lambda: is_measuring(live, report))
            spinner.run()
            report.signal(signal.SIGINT)
            assert report.wait() == 0
    ids = re.findall(rf"^Run-queue wait of {by} (\d+) workload:", report.stdout, re.M)
    assert sorted(map(int, ids)) == sorted(tids if by == "tid" else [spinner.pid])
    each = sum(sum(histogram(report.stdout, f"Run-queue wait of {by} {one} workload").values()) for one in ids)
    assert each == sum(histogram(report.stdout, "Run-queue wait").values()) > 10


def test_a_sleep_lands_in_its_row(live):
    with Workload(live, "sleep", count=30, seconds=0.0025, nice=-10) as sleeper:
        with live.spawn(f"exec {live.program('sched_exporter')} --report=1h --filter.pid={sleeper.pid}") as report:
            wait_for(lambda: is_measuring(live, report))
            on_time = sum(seconds <= 2**-8 for seconds in sleeper.run().each("slept_seconds"))
            assert report.stop() == 0
    assert histogram(report.stdout, "Off the CPU")["3.91 ms"] >= on_time - 2 > 0


def test_a_call_that_has_not_returned_is_shown(live):
    path = install(live, "calls.c")
    with calls(live, path) as program:
        with live.spawn(f"exec {live.program('sched_exporter')} --report=2.5s --function=f={path}:hang") as report:
            wait_for(lambda: is_measuring(live, report))
            program.hang()
            assert report.wait() == 0
    assert re.search(r"^Still in a call of f: [\d.]+ s so far$", report.stdout, re.M)


def test_a_terminal_gets_a_progress_line(live):
    if live.is_guest:
        live.run("sched_exporter --report=0.1s 2>/dev/console")
        output = wait_for(lambda: "Measuring" in live.console() and live.console())
    else:
        ours, theirs = pty.openpty()
        subprocess.run([live.program("sched_exporter"), "--report=0.1s"], stdout=subprocess.DEVNULL, stderr=theirs)
        output = os.read(ours, 4096).decode()
        os.close(ours), os.close(theirs)
    assert "Measuring, 0 of 0.1 s" in output
