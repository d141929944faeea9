"""Scenes that need no kernel setting, and so run on the host too, where wakeups and steal time are real."""

import re
import statistics
import time

import pytest

from harness import procfs
from harness.blame import ONCPU
from harness.wait import wait_for
from harness.workload import ready
from incidents.stage import (FEATURE, INTERRUPTED, Services, by_default_on, causes, delays, length, start_exporter,
                             waited)

pytestmark = by_default_on("5.10")


@pytest.fixture(scope="module")
def tree(machine):
    with Services(machine) as made:
        yield made


@pytest.fixture(scope="module")
def exporter(machine, tree):
    with start_exporter(machine) as running:
        yield running


def test_a_wakeup_on_an_idle_cpu_is_measured_from_the_waking(machine, exporter, tree):
    """A pipe write wakes a reader on another CPU. Most of the delay passes before that CPU has even left idle."""
    victim, writer = tree.take(2)
    first, *_, last = procfs.usable_cpus(machine)
    shares = []
    for _ in range(3):
        with victim.workload("reader", seconds=0.3, pause=0.002, cpu=last, policy="fifo", path=writer.folder,
                             peer=first) as reader:
            before = exporter.scrape()
            reader.start()
            reader.process.readline()
            growth = exporter.scrape() - before
            report = reader.run()
        shares.append((waited(growth, victim) + growth.value(ONCPU, cgroup=victim.name)) / length(delays(report)))
    # One long delay of the writer itself, before it has woken anything, can spoil a round.
    assert statistics.median(shares) >= 0.8, shares


def steal_seconds(machine, cpus):
    rows = re.findall(r"^cpu(\d+) (.*)", machine.read("/proc/stat"), re.M)
    return sum(int(row.split()[7]) for cpu, row in rows if int(cpu) in cpus) / 100


def test_steal_adds_up_to_the_kernel_s(machine, exporter, tree):
    """Two spinners share each CPU, so whenever it is stolen, one is interrupted and the other waits.

    A machine with no steal time must show none.
    """
    [load] = tree.take(1)
    cpus, online = procfs.usable_cpus(machine), procfs.online_cpus(machine)
    with ready(*(load.workload("spin", count=2, seconds=600, cpu=cpu) for cpu in cpus)) as spinners:
        outer_before = steal_seconds(machine, online)
        before = exporter.scrape()
        for one in spinners:
            one.start()
        inner_before, deadline = steal_seconds(machine, cpus), time.monotonic() + (0.5 if machine.is_guest else 3)
        wait_for(lambda: steal_seconds(machine, cpus) > inner_before + 0.5 or time.monotonic() > deadline)
        inner = steal_seconds(machine, cpus) - inner_before
        for one in spinners:
            one.finish_early()
    growth = exporter.scrape() - before
    outer = steal_seconds(machine, online) - outer_before
    # /proc/stat counts in hundredths of a second.
    rounding = 0.01 * len(online)
    least, most = 0.75 * inner - rounding, 1.25 * outer + rounding
    assert least <= growth.value(INTERRUPTED, by="steal") <= most
    # While other work has the CPU, both spinners wait.
    assert least <= causes(growth, load)["steal"] <= 2 * most


def expected_features(machine):
    """By the functions that the kernel was built with, since not every kernel comes with its configuration."""
    symbols = machine.run("grep -wE 'irqtime_account_irq|sched_group_set_idle' /proc/kallsyms", check=False).stdout
    features = {"softirq_time": 1, "hardirq_time": 1, "irq_time_accounting": int("irqtime_account_irq" in symbols),
                "cpu_idle": int("sched_group_set_idle" in symbols)}
    # The emulator reports no steal time. Of a host that has had none so far, either answer may be true.
    if machine.is_guest or steal_seconds(machine, procfs.online_cpus(machine)) > 0:
        features["steal_time"] = int(not machine.is_guest)
    return features


def test_features_are_those_of_the_kernel(machine, exporter):
    features = {one.labels["name"]: one.value for one in exporter.scrape().series(FEATURE)}
    assert features.items() >= expected_features(machine).items() and features["steal_time"] in (0, 1)
    rows = machine.run(f"{machine.program('sched_exporter')} --check").stdout
    for name, value in features.items():
        [verdict] = re.findall(rf"^(\S+) +feature {name}\b", rows, re.M)
        assert (verdict == "ok") == (value == 1), rows
