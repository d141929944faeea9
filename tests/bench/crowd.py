"""A node with many cgroups and threads, and what a process on it spends."""

import contextlib
import http.client
import os
import statistics
import time

from harness.cgroups import Tree
from harness.exporter import Exporter
from harness.wait import wait_for
from harness.workload import Workload

MIB = 1 << 20
GZIP = {"Accept-Encoding": "gzip"}
DEPTH = "--cgroup.depth=8"  # it only reaches down to the benchmark's own cgroups


@contextlib.contextmanager
def populated(machine, cgroups):
    with Tree(machine) as tree:
        with Workload(machine, "populate", path=tree.folder, count=cgroups) as populate:
            populate.run()
        yield tree


@contextlib.contextmanager
def tenants(tree, exporter, cgroups, threads):
    """One thread in each cgroup wakes every 5 s, and the others sleep."""
    with Workload(tree.machine, "tenants", path=tree.folder, count=threads, seconds=5):
        wait_for(lambda: sum(one.value > 0 for one in exporter.scrape().series(
            "sched_cgroup_oncpu_seconds_total")) >= cgroups, what="every cgroup to run", interval=1)
        yield


@contextlib.contextmanager
def crowded_exporter(machine, cgroups, threads, *flags):
    with populated(machine, cgroups) as tree, Exporter(machine, DEPTH, *flags) as exporter, \
            tenants(tree, exporter, cgroups, threads):
        yield exporter


def cpu_seconds(machine, pid):
    """Of a process's living threads and ended children, so keep its connections open."""
    lines = machine.run(f"cat /proc/{pid}/task/*/schedstat").stdout.splitlines()
    children_ticks = sum(map(int, machine.read(f"/proc/{pid}/stat").rpartition(")")[2].split()[13:15]))
    return sum(int(line.split()[0]) for line in lines) / 1e9 + children_ticks / os.sysconf("SC_CLK_TCK")


def get(connection: http.client.HTTPConnection, headers=None):
    connection.request("GET", "/metrics", headers=headers or {})
    response = connection.getresponse()
    assert response.status == 200
    return response.read()


def count_series(connection):
    return sum(not line.startswith(b"#") for line in get(connection).splitlines())


def scrape_seconds(machine, pid, connection, headers=None, scrapes=10):
    """The CPU time of one scrape. The pauses let the caches go cold, as between real scrapes."""
    before = cpu_seconds(machine, pid)
    for _ in range(scrapes):
        get(connection, headers)
        time.sleep(0.01)
    return (cpu_seconds(machine, pid) - before) / scrapes


def tick_seconds(exporter, seconds=7):
    """The median CPU time of a second without a scrape. The tick runs on the main thread."""
    marks = []
    for _ in range(seconds + 1):
        marks.append(int(exporter.machine.read(f"/proc/{exporter.pid}/schedstat").split()[0]) / 1e9)
        time.sleep(1)
    return statistics.median(later - earlier for earlier, later in zip(marks, marks[1:]))


def resident_bytes(exporter, field="VmRSS"):
    return int(exporter.machine.read(f"/proc/{exporter.pid}/status").split(f"{field}:")[1].split()[0]) * 1024
