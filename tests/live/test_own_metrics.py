"""What the exporter says about itself, against what the kernel says about it."""

import os
import re
import time

import pytest

from harness.exporter import Exporter, wait_for


def status_bytes(exporter, field):
    status = exporter.machine.read(f"/proc/{exporter.pid}/status")
    return int(re.search(rf"^{field}:\s+(\d+) kB", status, re.MULTILINE)[1]) * 1024


def cpu_seconds(exporter):
    fields = exporter.machine.read(f"/proc/{exporter.pid}/stat").rpartition(")")[2].split()
    return sum(map(int, fields[11:15])) / os.sysconf("SC_CLK_TCK")


def test_collectors_report_their_health(exporter):
    started = time.monotonic()
    scrape = exporter.scrape()
    elapsed = time.monotonic() - started
    for collector in ("sched", "softirq"):
        assert scrape.value("sched_exporter_collector_success", collector=collector) == 1
        assert 0 < scrape.value("sched_exporter_collector_duration_seconds", collector=collector) < elapsed
        assert scrape.series("sched_exporter_dropped_total", collector=collector)
    assert scrape.value("sched_exporter_paused") == 0


def test_each_attached_probe_is_a_link_in_the_kernel(live, exporter):
    probes = exporter.scrape().series("sched_exporter_probe_attached")
    links = live.run(f"grep -hs '^link_id:' /proc/{exporter.pid}/fdinfo/*", check=False).stdout.splitlines()
    assert {(probe.value, probe.labels["method"]) for probe in probes} == {(1, "tp_btf"), (1, "iterator")}
    assert len(probes) == len(links)


def test_memory(exporter):
    scrape = exporter.scrape()
    resident, peak = status_bytes(exporter, "VmRSS"), status_bytes(exporter, "VmPeak")
    assert scrape.value("process_resident_memory_bytes") == pytest.approx(resident, rel=0.5)
    assert scrape.value("process_resident_memory_bytes") < scrape.value("process_virtual_memory_bytes") <= peak


def test_cpu_time(exporter):
    before = cpu_seconds(exporter)
    reported = exporter.scrape().value("process_cpu_seconds_total")
    # The kernel rounds user and system time down to a tick each, and books a running thread's time late.
    assert 0 < reported and before <= reported <= cpu_seconds(exporter) + 0.05


def test_start_time_and_limits(live):
    before = int(live.run("date +%s").stdout)
    with Exporter(live, wrapper="""sh -c 'ulimit -n 777 && ulimit -v 4000000 && exec "$@"' sh""") as exporter:
        scrape = exporter.scrape()
        assert before <= scrape.value("process_start_time_seconds") <= int(live.run("date +%s").stdout) + 1
        assert exporter.scrape().value("process_start_time_seconds") == scrape.value("process_start_time_seconds")
    assert scrape.value("process_max_fds") == 777
    assert scrape.value("process_virtual_memory_max_bytes") == 4000000 * 1024


def test_open_descriptors_are_counted_and_none_leak(live):
    with Exporter(live) as exporter:
        # A tick opens a few for a moment.
        at_rest = min(len(live.run(f"ls /proc/{exporter.pid}/fd").stdout.split()) for _ in range(3))

        def holds(connections):
            wait_for(lambda: exporter.scrape().value("process_open_fds") == at_rest + 2 * connections,
                     what=f"two descriptors for each of {connections} connections")

        with live.connect(exporter.port), live.connect(exporter.port):
            holds(3)
        for _ in range(20):
            exporter.request("/metrics")
        holds(1)
