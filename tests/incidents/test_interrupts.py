"""Time in soft and hard interrupts is the cause `interrupt`, and no fault of the task that was interrupted."""

import contextlib
import math
import re
import signal

import pytest

from harness.blame import CULPRIT, ONCPU, ranked
from harness.wait import wait_for
from harness.workload import Workload, ready
from incidents.stage import (ENDLESS, INTERRUPTED, KERNEL, SOFTIRQS, Burner, by_default_on, causes, delays, length,
                             loopback_packets_on, network_interrupts_on, only_on, overlap, settings, slow_case,
                             stall_of, start_exporter, waited)

pytestmark = by_default_on("6.1")


@contextlib.contextmanager
def completions_from_cpu_0(guest):
    """A loop device whose worker is on CPU 0, and whose requests end on the CPU that made them."""
    guest.run("truncate -s 1M /tmp/disk && losetup /dev/loop0 /tmp/disk")
    try:
        guest.run("for pid in $(pidof loop0); do taskset -p 1 $pid; done")
        with settings(guest, {"/sys/block/loop0/queue/rq_affinity": 2, "/sys/devices/virtual/workqueue/cpumask": 1}):
            yield "/dev/loop0"
    finally:
        guest.run("losetup -d /dev/loop0")


@contextlib.contextmanager
def softirqs_on_cpu_1(guest, vector):
    """Keeps raising a softirq there, with little other work."""
    with contextlib.ExitStack() as stack:
        if vector == "net_rx":
            stack.enter_context(loopback_packets_on(guest, 1))
            source = Workload(guest, "packets", count=ENDLESS, pause=0.01, cpu=0)
        elif vector == "block":
            device = stack.enter_context(completions_from_cpu_0(guest))
            source = Workload(guest, "disk", path=device, count=ENDLESS, pause=0.01, cpu=1)
        else:
            source = Workload(guest, "timeouts", count=ENDLESS, pause=0.01, cpu=1)
        stack.enter_context(source).start()
        yield


def run_beside(exporter, victim, load, burner, endless=()):
    """Returns the metrics' growth, the load's report and the burns."""
    with ready(load, burner, *endless):
        before = ranked(exporter, victim)
        for one in (*endless, burner):
            one.start()
        load.start()
        load.process.close_stdin()
        report = load.finish()
        burns = burner.stop()
    return ranked(exporter, victim) - before, report, burns


def check_delay_is_put_down_to_interrupts(growth, victim, report, burns, queued=math.inf):
    """The part of its delays that fell within the burns is known exactly, since both use the same clock.

    A burn that finds the victim on the CPU delays it too, but is no wait. Where many can, `queued` is how long the
    kernel says that the victim waited.
    """
    held, cause = overlap(delays(report), burns), causes(growth, victim)
    assert held > 0.1, "the scene did not come about"
    assert cause["interrupt"] >= 0.6 * min(held, queued), cause
    interrupted = growth.value(INTERRUPTED, cgroup=victim.name, by="interrupt")
    assert cause["interrupt"] + interrupted >= 0.85 * held, cause
    assert waited(growth, victim) <= length(delays(report)) + 0.05, cause


def check_ticker_behind_softirqs(exporter, tree, vector, has_spinner):
    guest = tree.machine
    victim, bystander = tree.take(2)
    ticker = victim.workload("ticker", seconds=1, pause=0.003, cpu=1, policy="fifo")
    spinners = [bystander.workload("spin", seconds=600, cpu=1, nice=19)] if has_spinner else []
    with softirqs_on_cpu_1(guest, vector):
        growth, report, burns = run_beside(exporter, victim, ticker, Burner(guest, "softirq_entry", SOFTIRQS[vector]),
                                           spinners)
    # The ticker starts anew after each burn, so it can fall into step with them and be running at half of them.
    check_delay_is_put_down_to_interrupts(growth, victim, report, burns, queued=report.run_delay_seconds)
    # Nor is the ticker made to answer for the time that it spent waiting.
    assert growth.value(INTERRUPTED, cgroup=victim.name) <= growth.value(ONCPU, cgroup=victim.name)
    return victim, ticker


@pytest.mark.parametrize("vector, has_spinner", [("net_rx", True), ("net_rx", False), ("timer", True),
                                                 slow_case("rcu", True), slow_case("block", False)])
def test_a_long_softirq_is_not_the_fault_of_the_task_below_it(exporter, tree, vector, has_spinner):
    """Softirqs of 30 ms hold up a real-time ticker. They interrupt a nice-19 spinner, or else the idle task."""
    victim, ticker = check_ticker_behind_softirqs(exporter, tree, vector, has_spinner)
    stall = stall_of(exporter, victim, ticker.pid, 0.02)
    assert (stall["cpu"], stall["held_by"]) == (1, "interrupt"), stall
    assert 0.02 <= stall["held_seconds"] <= stall["wait_seconds"], stall


def check_hard_interrupts_between_spinners(exporter, tree, tracepoint):
    """Two spinners share CPU 1, where the network card's handler or the timer's takes 20 ms.

    During each of those, one spinner is interrupted and the other waits.
    """
    guest, pair = tree.machine, tree.take(2)
    names = [one.name for one in pair]
    with ready(*(one.workload("spin", seconds=600, cpu=1) for one in pair)) as spinners, \
            Burner(guest, tracepoint, seconds=0.02, pause=0.02) as burner, network_interrupts_on(guest, 1):
        before, began = ranked(exporter, pair[0]), float(guest.read("/proc/uptime").split()[0])
        for one in (*spinners, burner):
            one.start()
        # Each read is also a few packets.
        wait_for(lambda: float(guest.read("/proc/uptime").split()[0]) > began + 1.2, interval=0.01)
        burned = length(burner.stop())
        wall = max(one.finish_early().wall_seconds for one in spinners)
    growth = ranked(exporter, pair[0]) - before
    cause = [causes(growth, one) for one in pair]
    assert burned > 0.2, "the scene did not come about"
    # Emulated interrupts are slow, so the ordinary ones take a good part of the remaining time.
    most = burned + 0.4 * (wall - burned)
    assert 0.85 * burned <= sum(one["interrupt"] for one in cause) <= most, cause
    assert 0.85 * burned <= growth.value(INTERRUPTED, cgroup=names, by="interrupt") <= most
    assert growth.value(CULPRIT, cgroup=names) <= wall - 0.85 * burned


def test_a_device_s_long_interrupt_comes_off_the_task_that_ran(exporter, tree):
    check_hard_interrupts_between_spinners(exporter, tree, "irq_handler_entry")


@contextlib.contextmanager
def traced_softirqs(guest):
    """Yields a list that has, after the block, the start and end of each softirq on CPU 1 by the kernel's tracer.

    /proc/stat would not do. It samples at timer interrupts, and one that comes due during an IPI is held back until
    the softirq after it has enabled interrupts.
    """
    instance, spans = "/sys/kernel/tracing/instances/softirqs", []
    guest.run(f"mkdir {instance} && cd {instance} && echo 2 > tracing_cpumask && echo mono > trace_clock && "
              "echo 0 > tracing_on && echo irq:softirq_entry irq:softirq_exit > set_event")
    try:
        with settings(guest, {f"{instance}/tracing_on": 1}):
            yield spans
        assert re.search(r"^overrun: 0$", guest.read(f"{instance}/per_cpu/cpu1/stats"), re.M)
        pairs = re.findall(r"([\d.]+): softirq_entry.*\n.* ([\d.]+): softirq_exit", guest.read(f"{instance}/trace"))
        spans.extend((float(start), float(end)) for start, end in pairs)
    finally:
        guest.run(f"rmdir {instance}")


def test_another_program_s_packets_are_not_a_service_s_own_running(guest, exporter, tree):
    """RPS steers the loopback packets of a sender on CPU 0 to CPU 1, where a service spins."""
    service, sender = tree.take(2)
    with loopback_packets_on(guest, 1), service.workload("spin", seconds=600, cpu=1) as spinner, \
            sender.workload("packets", count=4000, cpu=0) as packets, traced_softirqs(guest) as softirqs:
        before = ranked(exporter, service)
        spinner.start()
        packets.run()
        report = spinner.finish_early()
    growth = ranked(exporter, service) - before
    traced = overlap(softirqs, [(report.start_seconds, report.start_seconds + report.wall_seconds)])
    assert len(softirqs) >= 3000, "the scene did not come about"
    shown = {"interrupted": growth.value(INTERRUPTED, cgroup=service.name, by="interrupt"),
             "interrupt": causes(growth, service)["interrupt"],
             "ksoftirqd": growth.value(KERNEL, 0, cgroup=service.name, thread="ksoftirqd")}
    assert 0.7 * traced <= sum(shown.values()) <= 1.5 * traced, shown


def test_a_long_system_call_belongs_to_its_caller(guest, exporter, tree):
    """A shell on CPU 1 makes calls that hold a spinlock for 20 ms. A real-time reader cannot preempt them."""
    victim, writer, caller = tree.take(3)
    reader = victim.workload("reader", seconds=1, pause=0.003, cpu=1, policy="fifo", path=writer.folder, peer=0)
    with guest.spawn("exec taskset 2 sh -c 'while kill -WINCH $$; do :; done'") as shell:
        caller.add(shell.pid)
        growth, report, burns = run_beside(exporter, victim, reader,
                                           Burner(guest, "signal_generate", int(signal.SIGWINCH), seconds=0.02))
    held = overlap(delays(report), burns)
    assert held > 0.1, "the scene did not come about"
    blamed = growth.value(CULPRIT, 0, cgroup=victim.name, culprit=caller.name)
    assert 0.85 * held <= blamed <= length(delays(report)) + 0.05, causes(growth, victim)
    stall = stall_of(exporter, victim, reader.pid, 0.01)
    assert (stall["held_by"], stall["ran"]["tid"], stall["ran"]["cgroup"]) == ("task", shell.pid, caller.name), stall


@pytest.fixture(scope="module")
def flagged(guest, tree):
    """Other programs time the interrupts under these flags. Only the hardirq collector's see the x86 timer."""
    with start_exporter(guest, "--no-collector.softirq", "--collector.hardirq") as running:
        yield running


def test_softirqs_are_seen_without_their_collector(flagged, tree):
    check_ticker_behind_softirqs(flagged, tree, "net_rx", has_spinner=True)


def test_a_long_timer_interrupt_on_an_idle_cpu_is_not_idle_time(guest, flagged, tree):
    """Timers of CPU 1 take 20 ms with interrupts off. A writer on CPU 0 wakes a real-time reader there meanwhile."""
    victim, writer = tree.take(2)
    reader = victim.workload("reader", seconds=1, pause=0.003, cpu=1, policy="fifo", path=writer.folder, peer=0)
    timers = Workload(guest, "sleep", count=ENDLESS, seconds=0.007, cpu=1)
    growth, report, burns = run_beside(flagged, victim, reader, Burner(guest, "hrtimer_expire_entry", seconds=0.02),
                                       [timers])
    check_delay_is_put_down_to_interrupts(growth, victim, report, burns)


@by_default_on()
@only_on("5.10", "newest")
@pytest.mark.parametrize("tracepoint", ["irq_handler_entry", "hrtimer_expire_entry"])
def test_a_hard_interrupt_counts_once_beside_the_hardirq_collector(flagged, tree, tracepoint):
    check_hard_interrupts_between_spinners(flagged, tree, tracepoint)
