"""Start-up time, memory and the exporter's own CPU time, on an empty node and on one with 500 cgroups."""

import contextlib
import gzip
import http.client
import re
import statistics
import time

from bench import crowd
from harness.exporter import Exporter
from harness.metrics import Scrape
from harness.paths import fetched
from harness.wait import wait_for

SCRAPE_INTERVAL = 15


def on_an_empty_node(machine, table):
    ready_seconds = []
    for _ in range(5):
        started = time.monotonic()
        with Exporter(machine) as exporter:
            assert exporter.request("/-/ready").status == 200
            ready_seconds.append(time.monotonic() - started)
            for _ in range(20):
                exporter.request("/metrics", headers=crowd.GZIP)
            resident, maps = crowd.resident_bytes(exporter), exporter.kernel_bytes()
    table.row("ready after", statistics.median(ready_seconds), "s", at_most=0.5)
    table.row("resident memory", resident / crowd.MIB, "MiB", at_most=12)
    table.row("kernel memory in maps", maps / crowd.MIB, "MiB", at_most=8)


@contextlib.contextmanager
def node_exporter(machine):
    """Yields its pid, a connection and its number of series."""
    program = fetched("node-exporter") / "usr/bin/prometheus-node-exporter"
    with machine.spawn(f"exec {program} --web.listen-address=127.0.0.1:0") as process:
        while not (listening := re.search(r"Listening on.*127\.0\.0\.1:(\d+)", process.readline(stderr=True))):
            pass
        with contextlib.closing(http.client.HTTPConnection("127.0.0.1", int(listening[1]))) as connection:
            yield process.pid, connection, crowd.count_series(connection)


def compare_scrapes(machine, table, ours, theirs):
    for case, headers, goal in (("text", None, 70), ("gzipped text", crowd.GZIP, None)):
        rounds = [[crowd.scrape_seconds(machine, pid, connection, headers) / series
                   for pid, connection, series in (ours, theirs)] for _ in range(9)]
        for name, column in zip((f"sched_exporter, {ours[2]} series", f"node_exporter, {theirs[2]} series"),
                                zip(*rounds)):
            table.row(f"CPU per series of {case}: {name}", statistics.median(column) * 1e9, "ns")
        table.row(f"CPU per series of {case}, times less than node_exporter",
                  statistics.median(slow / fast for fast, slow in rounds), "x", at_least=goal)


def share_of_a_core(exporter, connection):
    """Over two intervals, which is also the time between two walks of the cgroups."""
    before, started = crowd.cpu_seconds(exporter.machine, exporter.pid), time.monotonic()
    for _ in range(2):
        crowd.get(connection, crowd.GZIP)
        time.sleep(SCRAPE_INTERVAL)
    return (crowd.cpu_seconds(exporter.machine, exporter.pid) - before) / (time.monotonic() - started)


def is_history_full(connection):
    scrape = Scrape(gzip.decompress(crowd.get(connection, crowd.GZIP)).decode())
    entries, capacity = (scrape.value(f"sched_exporter_map_{what}", map="history_bytes")
                         for what in ("entries", "capacity"))
    return entries > 0.97 * capacity


def on_a_full_node(machine, table):
    with node_exporter(machine) as theirs, crowd.crowded_exporter(machine, 500, 5000) as exporter:
        with contextlib.closing(exporter.connection()) as connection:
            compare_scrapes(machine, table, (exporter.pid, connection, crowd.count_series(connection)), theirs)
            table.row("own CPU with 500 cgroups, 5,000 threads and a scrape every 15 s",
                      share_of_a_core(exporter, connection) * 100, "%", at_most=0.5)
            wait_for(lambda: is_history_full(connection), 900, "the history to fill", SCRAPE_INTERVAL)
            table.row("resident memory with 500 cgroups and a full history", crowd.resident_bytes(exporter) / crowd.MIB,
                      "MiB", at_most=14)
            machine.write(f"/proc/{exporter.pid}/clear_refs", "5")
            crowd.get(connection, crowd.GZIP)
            table.row("the same at the peak of a scrape", crowd.resident_bytes(exporter, "VmHWM") / crowd.MIB, "MiB",
                      at_most=16)


def run(machine, table):
    on_an_empty_node(machine, table)
    on_a_full_node(machine, table)
