"""Counters against the kernel's own, and scrapes against each other."""

from concurrent.futures import ThreadPoolExecutor
from itertools import chain, pairwise

import pytest

from harness import procfs
from harness.workload import Workload, measure

SOFTIRQ_DURATION = "sched_softirq_duration_seconds"


def bracket(exporter, read_kernel, workload):
    """Runs a workload between two scrapes, and reads a kernel counter on both sides of each.

    Whatever else the machine does, the exporter's growth belongs between the inner readings' and the outer ones'.
    """
    with workload:
        outer_start, before, inner_start = read_kernel(), exporter.scrape(), read_kernel()
        workload.run()
    inner_end, after, outer_end = read_kernel(), exporter.scrape(), read_kernel()
    return after - before, (inner_start, inner_end), (outer_start, outer_end)


def test_switches_match_proc_stat(machine, exporter):
    # Unpinned, so that switches from and to idle are a large share.
    rounds = 3000 if machine.is_guest else 50000
    growth, inner, outer = bracket(exporter, lambda: procfs.context_switches(machine),
                                   Workload(machine, "pingpong", count=rounds))
    least, most = inner[1] - inner[0], outer[1] - outer[0]
    assert least >= rounds
    assert least * 0.995 <= growth.value("sched_context_switches_total") <= most * 1.005


def test_softirqs_match_proc_softirqs(machine, exporter):
    packets = 3000 if machine.is_guest else 100000
    growth, inner, outer = bracket(exporter, lambda: procfs.softirqs(machine),
                                   Workload(machine, "packets", count=packets))
    assert inner[1]["net_rx"] - inner[0]["net_rx"] >= packets / 2
    assert {one.labels["vector"] for one in growth.series("sched_softirqs_total")} == set(inner[0])
    for vector in inner[0]:
        least, most = inner[1][vector] - inner[0][vector], outer[1][vector] - outer[0][vector]
        # A host may withhold a few events in all. Those can be a large share of a vector that the load does not raise.
        fewest = least * 0.98 if machine.is_guest or vector == "net_rx" else 0
        assert fewest <= growth.value("sched_softirqs_total", vector=vector) <= most * 1.02, vector
    runs = growth.value("sched_softirqs_total", vector="net_rx")
    assert growth.value(f"{SOFTIRQ_DURATION}_count", vector="net_rx") == pytest.approx(runs, rel=0.02)


def test_softirq_time_goes_to_the_cpu_that_spent_it(machine, exporter):
    cpu = procfs.usable_cpus(machine)[-1]
    # The test's own requests to a guest take up to some tens of milliseconds of net_rx, so the load must dwarf that.
    growth, sender = measure(exporter, "packets", count=40000 if machine.is_guest else 100000, cpu=cpu)
    receiving = growth.value(f"{SOFTIRQ_DURATION}_sum", vector="net_rx")
    # Delivery is a good part of what the sender does while it has the CPU.
    least = 0.02 * (sender.wall_seconds - sender.run_delay_seconds)
    assert receiving >= least
    assert growth.value("sched_cpu_softirq_seconds_total", cpu=cpu) >= least
    if machine.is_guest:
        assert receiving <= sender.wall_seconds


@pytest.fixture(scope="module")
def scrapes_under_load(machine, exporter):
    """The scrapes of two scrapers at once, in a list for each."""
    def scrape_repeatedly(_):
        return [exporter.scrape() for _ in range(6 if machine.is_guest else 25)]

    with Workload(machine, "pingpong", count=10**12) as switching, \
            Workload(machine, "packets", count=10**12) as sending:
        switching.start()
        sending.start()
        with ThreadPoolExecutor() as pool:
            return list(pool.map(scrape_repeatedly, range(2)))


def test_scrapes_under_load_are_consistent_and_never_fall(scrapes_under_load):
    for scrapes in scrapes_under_load:
        assert (scrapes[-1] - scrapes[0]).value("sched_context_switches_total") > 0
        for scrape in scrapes:
            scrape.check_consistent()
        for earlier, later in pairwise(scrapes):
            later.check_not_below(earlier)


def test_time_by_cpu_adds_up_to_its_histogram(scrapes_under_load):
    for scrape in chain(*scrapes_under_load):
        for by_cpu, histogram in (("sched_cpu_runqueue_wait_seconds_total", "sched_runqueue_wait_seconds"),
                                  ("sched_cpu_softirq_seconds_total", SOFTIRQ_DURATION)):
            assert scrape.value(by_cpu) == pytest.approx(scrape.value(f"{histogram}_sum"), abs=1e-8), by_cpu


def test_load_loses_no_samples(scrapes_under_load):
    growth = scrapes_under_load[0][-1] - scrapes_under_load[0][0]
    # A thread that was woken while the probes were being attached may still be counted.
    assert growth.value("sched_exporter_dropped_total") <= 2 + 0.001 * growth.value("sched_context_switches_total")
