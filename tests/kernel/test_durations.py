"""Waits, slices and blocks of known length land in the right series.

The metrics cover the whole machine, and the host is never quiet. So on the host an upper bound is checked against a
second exporter that sees only the test's own cgroup, or is left to the guests.
"""

import time

import pytest

from harness import procfs
from harness.cgroups import Tree
from harness.exporter import Exporter
from harness.metrics import bucket_bound
from harness.tolerance import fewest_samples
from harness.workload import measure, overlap_seconds, ready, run_together, span_seconds

WAIT = "sched_runqueue_wait_seconds"
ONCPU = "sched_oncpu_seconds"
OFFCPU = "sched_offcpu_seconds"


@pytest.fixture(scope="module")
def tree(machine):
    with Tree(machine) as made:
        yield made


@pytest.fixture(scope="module")
def undisturbed(machine, exporter, tree):
    """An exporter that sees no work but the test's, as long as that runs in `tree`."""
    if machine.is_guest:
        yield exporter
    else:
        with Exporter(machine, f"--filter.cgroup={tree.name}", "--no-collector.softirq") as filtered:
            yield filtered


def test_sleeps_land_in_their_bucket(machine, exporter, undisturbed, tree):
    before = undisturbed.scrape()
    growth, sleeper = measure(exporter, "sleep", count=500, seconds=0.0025, nice=1, cgroup=tree.folder)
    own = undisturbed.scrape() - before
    le = 0.00390625
    # A busy machine wakes some sleeps late, and those truly belong in a higher bucket.
    on_time = sum(seconds <= le for seconds in sleeper.each("slept_seconds"))
    assert on_time >= 100, "the machine is too busy to tell"
    assert growth.bucket(OFFCPU, le, state="sleep") >= 0.98 * on_time
    blocks = fewest_samples(machine, sleeper.voluntary_switches)
    assert growth.value(f"{ONCPU}_count", end="blocked") >= blocks
    assert growth.value(f"{WAIT}_count", kind="wakeup", priority="low") >= blocks
    # The sleep itself is no wait.
    assert own.value(f"{WAIT}_sum", priority="low") <= sleeper.wall_seconds - 0.5 * 500 * 0.0025
    if machine.is_guest:
        assert growth.bucket(OFFCPU, le, state="sleep") <= 500 + 25


def test_two_spinners_on_one_cpu_wait_for_each_other(machine, undisturbed, tree):
    cpu = procfs.usable_cpus(machine)[-1]
    flags = {"seconds": 4, "cpu": cpu, "nice": 1}
    with ready(tree.workload("spin", **flags), tree.workload("spin", **flags)) as both:
        before = undisturbed.scrape()
        spinners = run_together(both)
    growth = undisturbed.scrape() - before
    span = span_seconds(spinners)

    waited = growth.value(f"{WAIT}_sum", kind="preempted", priority="low")
    preemptions = sum(spinner.involuntary_switches for spinner in spinners)
    # While both are runnable, at least one of them waits. Both do while other work has the CPU.
    assert waited >= 0.95 * overlap_seconds(spinners) > 0
    assert waited == pytest.approx(sum(spinner.run_delay_seconds for spinner in spinners), rel=0.05)
    assert growth.value(f"{WAIT}_count", kind="preempted", priority="low") == pytest.approx(preemptions, rel=0.05)
    assert growth.value("sched_cpu_runqueue_wait_seconds_total", cpu=cpu) >= waited
    assert growth.value(f"{OFFCPU}_sum", state="runnable") >= waited - 1e-6
    assert growth.value(f"{ONCPU}_count", end="preempted") >= fewest_samples(machine, preemptions)
    ran = sum(spinner.wall_seconds - spinner.run_delay_seconds for spinner in spinners)
    assert growth.value(f"{ONCPU}_sum", end="preempted") >= ran * 0.95
    if machine.is_guest:
        assert waited <= 1.05 * span
        assert growth.value("sched_cpu_runqueue_wait_seconds_total", cpu=0) < 0.5 * span
        assert growth.value(f"{ONCPU}_sum", end="preempted") < 1.5 * span


@pytest.mark.parametrize("policy", ["batch", "idle"])
def test_background_policies_are_low_priority(machine, exporter, policy):
    growth, sleeper = measure(exporter, "sleep", count=20, seconds=0.002, policy=policy)
    wakeups = growth.value(f"{WAIT}_count", kind="wakeup", priority="low")
    assert wakeups >= fewest_samples(machine, sleeper.voluntary_switches) > 0


def test_a_sleeper_that_wakes_on_another_cpu_is_recorded_once(machine, exporter):
    growth, child = measure(exporter, "block", state="sleep", count=10, seconds=0.033)
    assert child.moves == 10
    buckets = growth.buckets(OFFCPU, state="sleep")
    highest = bucket_bound(max(child.each("blocked_seconds")))
    recorded = sum(count for le, count in buckets.items() if bucket_bound(0.033) <= le <= highest)
    assert recorded >= fewest_samples(machine, 10)
    if machine.is_guest:
        in_first = sum(seconds <= bucket_bound(0.033) for seconds in child.each("blocked_seconds"))
        assert in_first <= buckets[bucket_bound(0.033)] < 20


def test_a_stopped_task_that_resumes_on_another_cpu_has_its_true_time(machine, undisturbed, tree):
    growth, child = measure(undisturbed, "block", state="stopped", count=10, seconds=0.01, cgroup=tree.folder)
    assert child.moves == 10
    recorded = int(growth.value(f"{OFFCPU}_count", state="stopped"))
    assert fewest_samples(machine, 10) <= recorded <= 10
    held = sum(sorted(child.each("held_seconds"))[:recorded])
    assert held <= growth.value(f"{OFFCPU}_sum", state="stopped") <= child.blocked_seconds


def test_an_uninterruptible_block_has_its_own_state(machine, exporter):
    growth, child = measure(exporter, "block", state="uninterruptible", count=10, seconds=0.01)
    # The child waits in vfork, which sets the same `frozen` bit as the cgroup freezer.
    blocks = fewest_samples(machine, 10)
    assert growth.value(f"{OFFCPU}_count", state="uninterruptible") >= blocks
    assert growth.value(f"{OFFCPU}_sum", state="uninterruptible") >= blocks * min(child.each("held_seconds"))
    if machine.is_guest:
        assert growth.value(f"{OFFCPU}_sum", state="iowait") == 0


def test_the_idle_task_is_never_a_sample(machine):
    sleeps = 200
    started = time.monotonic()
    uptime_before, idle_before = procfs.uptime_and_idle_seconds(machine)
    # A new exporter, so that no slice began before the readings.
    with Exporter(machine) as exporter:
        growth, sleeper = measure(exporter, "sleep", count=sleeps, seconds=0.005)
        total = exporter.scrape()
    uptime, idle = procfs.uptime_and_idle_seconds(machine)

    busy = (uptime - uptime_before) * len(procfs.online_cpus(machine)) - (idle - idle_before)
    assert total.value(f"{ONCPU}_sum") <= busy + 0.5 * sleeper.wall_seconds
    # Each wait ends in a slice. The idle task would add a wait for every sleep.
    assert growth.value(f"{WAIT}_count") <= 1.02 * growth.value(f"{ONCPU}_count") + sleeps / 2
    assert 0 < total.value("sched_runqueue_longest_wait_seconds") < time.monotonic() - started
    if machine.is_guest:
        assert growth.value(f"{WAIT}_count", kind="preempted") < sleeps / 2
        assert growth.value(f"{ONCPU}_count", end="preempted") < sleeps / 2
        assert growth.value(f"{WAIT}_sum") < 0.5 * sleeper.wall_seconds
