"""A host of 256 CPUs has too many to give each cgroup counters on each one. Its figures must be the same."""

import re
import signal

import pytest

from harness import procfs
from harness.blame import CAUSE, CULPRIT, DEEP, ONCPU, WAIT, check_causes_add_up, named
from harness.cgroups import Tree
from harness.exporter import Exporter
from harness.tolerance import fewest_samples
from harness.wait import wait_for
from harness.workload import ready

pytestmark = pytest.mark.slow_on("5.10", "6.1", "6.12")

SHARED_UPDATES = "sched_exporter_shared_row_updates_total"
MORE_THAN_A_CPU_HAS_ROWS_FOR = 100


def kernel_counts(machine, workloads):
    """How often each has left a CPU."""
    text = machine.run("cat " + " ".join(f"/proc/{one.pid}/status" for one in workloads)).stdout
    return [sum(map(int, both)) for both in re.findall(r"_ctxt_switches:\s+(\d+)\n.*\s(\d+)", text)]


def stop(machine, workloads):
    for one in workloads:
        one.process.signal(signal.SIGSTOP)
    for one in workloads:
        wait_for(lambda: procfs.task_state(machine, one.pid) == "T", what="it to stop")


def test_more_cgroups_than_rows_lose_nothing_and_no_counter_falls(machine):
    cpu = procfs.usable_cpus(machine)[-1]
    with Tree(machine) as tree:
        hog, *cgroups = tree.make_all(*(f"c{i}" for i in range(1 + MORE_THAN_A_CPU_HAS_ROWS_FOR)))
        with Exporter(machine, DEEP, procfs.pretend_cpus(machine, 256)) as exporter, \
                ready(*(one.workload("sleep", count=2000, seconds=0.1, cpu=cpu) for one in cgroups)) as sleepers:
            named(exporter, hog, *cgroups)
            first = earlier = exporter.scrape()
            counts = kernel_counts(machine, sleepers)
            with hog.workload("spin", seconds=600, cpu=cpu) as spinner:
                for one in (spinner, *sleepers):
                    one.start()

                def have_run_for_long():
                    nonlocal earlier
                    later = exporter.scrape()
                    later.check_not_below(earlier, may_vanish=True)
                    earlier = later
                    return (later - first).value(ONCPU, cgroup=hog.name) > 3

                wait_for(have_run_for_long, 60, "the hog to run for 3 s", interval=0.3)
                stop(machine, sleepers)
            counts = [now - then for now, then in zip(kernel_counts(machine, sleepers), counts)]

            def all_blame_has_arrived():
                """Each CPU that a cgroup has run on may hold back a millisecond."""
                last = exporter.scrape()
                lacking = [last.value(CAUSE, cgroup=one.name, cause="neighbor") -
                           last.value(CULPRIT, cgroup=one.name, default=0) for one in cgroups]
                return all(0 <= round(seconds, 6) < 0.005 for seconds in lacking) and last - first

            growth = wait_for(all_blame_has_arrived, 20, "the culprits to add up to the neighbor cause", interval=0.3)
            check_causes_add_up(exporter.scrape())

    waits = [growth.value(f"{WAIT}_count", cgroup=cgroup.name) for cgroup in cgroups]
    assert all(10 < ours <= kernels for ours, kernels in zip(waits, counts, strict=True))
    assert sum(waits) >= fewest_samples(machine, sum(counts))
    # A fifth of them lack a row at any time. Each of their runs is two updates: the wait, and the slice.
    assert 0.1 * sum(counts) < growth.value(SHARED_UPDATES) / 2 < 0.8 * sum(counts)


def test_a_newcomer_gets_a_row_once_the_others_have_gone_quiet(machine):
    cpu = procfs.usable_cpus(machine)[-1]
    with Tree(machine) as tree, Exporter(machine, DEEP, procfs.pretend_cpus(machine, 256)) as exporter:
        for other in named(exporter, *tree.make_all(*(f"c{i}" for i in range(MORE_THAN_A_CPU_HAS_ROWS_FOR)))):
            with other.workload("sleep", count=1, seconds=0.001, cpu=cpu) as sleeper:
                sleeper.run()
        [newcomer] = named(exporter, tree.make("newcomer"))

        def counts_in_its_own_row():
            with newcomer.workload("pingpong", count=500, cpu=cpu) as players:
                before = exporter.scrape()
                players.run()
            growth = exporter.scrape() - before
            assert growth.value(f"{WAIT}_count", cgroup=newcomer.name) > 900
            return growth.value(SHARED_UPDATES) < 100

        wait_for(counts_in_its_own_row, 30, "a row for the newcomer", interval=0.2)


def test_a_wait_that_changes_cpu_stays_with_its_cgroup(guest):
    """The CPU that moves a task counts its wait so far, and has no row for some of them."""
    def run_delays():
        return [procfs.run_delay_seconds(guest, one.pid) for one in spinners]

    with Tree(guest) as tree, Exporter(guest, DEEP, procfs.pretend_cpus(guest, 256)) as exporter:
        cgroups = named(exporter, *tree.make_all(*(f"c{i}" for i in range(MORE_THAN_A_CPU_HAS_ROWS_FOR))))
        with ready(*(one.workload("spin", seconds=600, cpu=1) for one in cgroups)) as spinners:
            before, delays = exporter.scrape(), run_delays()
            pids = " ".join(str(one.pid) for one in spinners)
            # They all wait for as long as this shell, which is real-time, has their CPU.
            with guest.spawn(f"exec chrt -f 1 taskset 2 sh -c 'echo ready; read go; "
                             f"for pid in {pids}; do taskset -p 1 $pid; kill -STOP $pid; done'") as mover:
                assert mover.readline() == "ready"
                for one in spinners:
                    one.start()
                mover.send()
                assert mover.wait() == 0
            stop(guest, spinners)
            growth, delays = exporter.scrape() - before, [now - then for now, then in zip(run_delays(), delays)]

    waits = [growth.value(f"{WAIT}_sum", cgroup=one.name) for one in cgroups]
    # A wait can be longer than the kernel says, which leaves out how long the other CPU took to learn of the wakeup.
    assert [(ours, kernels) for ours, kernels in zip(waits, delays) if ours < 0.97 * kernels - 0.002] == []
    assert sum(waits) == pytest.approx(sum(delays), rel=0.03)
    assert min(delays[-10:]) > 0.1
