"""The per-thread table when it overflows, and when a stamp in it is wrong."""

import json
import math
import re
import struct

import pytest

from harness.exporter import Exporter
from harness.tolerance import fewest_samples
from harness.wait import wait_for
from harness.workload import Workload, measure

pytestmark = pytest.mark.slow_on("6.1", "6.12", "newest")


@pytest.fixture(scope="module")
def capacity(machine):
    """Small enough to fill quickly, yet at most half taken by the machine's own threads."""
    threads = int(re.search(r"/(\d+)", machine.read("/proc/loadavg"))[1])
    return 2 ** math.ceil(math.log2(2 * threads))


@pytest.fixture(scope="module")
def exporter(machine, capacity):
    with Exporter(machine, f"--sched.max-threads={capacity - 1}") as running:
        yield running


def dropped(scrape, reason):
    return scrape.value("sched_exporter_dropped_total", collector="sched", reason=reason)


def test_overflow_is_counted_and_the_table_recovers(machine, exporter, capacity):
    def entries():
        return exporter.scrape().value("sched_exporter_map_entries", map="threads")

    before = exporter.scrape()
    assert before.value("sched_exporter_map_capacity", map="threads") == capacity
    assert dropped(before, "thread_table_full") == 0

    with Workload(machine, "threads", count=capacity + 32) as crowd:
        assert dropped(exporter.scrape(), "thread_table_full") >= 32
        wait_for(lambda: 0.95 * capacity <= entries() <= capacity, what="the table to read as full", interval=0.2)
        crowd.run()
    wait_for(lambda: entries() <= 0.75 * capacity, what="the threads to leave the table", interval=0.2)

    growth, _ = measure(exporter, "block", state="stopped", count=10, seconds=0.001)
    assert dropped(growth, "thread_table_full") == 0
    assert growth.value("sched_offcpu_seconds_count", state="stopped") >= fewest_samples(machine, 10)


def test_a_large_table_is_counted_whole_in_the_end(live):
    """Each tick counts an eighth of it, which is 1,024 entries. The new threads' ids span more than that."""
    def entries():
        return exporter.scrape().value("sched_exporter_map_entries", map="threads")

    with Exporter(live, "--sched.max-threads=8192") as exporter:
        with Workload(live, "threads", count=2500) as crowd:
            wait_for(lambda: entries() >= 2500, what="the threads to be counted", interval=0.2)
            crowd.run()


OFF_NOT = 6


class ThreadTable:
    """The map of one exporter, found through that process's own descriptors."""

    def __init__(self, exporter):
        self._machine = exporter.machine
        # A connection may close while cat runs.
        descriptors = self._machine.run(f"cat /proc/{exporter.pid}/fdinfo/*", check=False).stdout
        own = re.findall(r"^map_id:\s*(\d+)", descriptors, re.MULTILINE)
        named = self._bpftool("map show name threads")
        [self._id] = {one["id"] for one in (named if isinstance(named, list) else [named])} & set(map(int, own))

    def _bpftool(self, arguments):
        return json.loads(self._machine.run(f"{self._machine.program('bpftool')} --json {arguments}").stdout)

    def entry_if_asleep(self, tid):
        for entry in self._bpftool(f"map dump id {self._id}"):
            thread = entry["formatted"]["value"]
            asleep = thread["off_state"] != OFF_NOT and thread["wait_since_ns"] == 0
            if thread["owner"]["word"] & 0xffffffff == tid and asleep:
                return entry
        return None

    def set_stamps(self, entry, ns):
        value = bytes(int(byte, 16) for byte in entry["value"])
        stamps = struct.pack("QQ", entry["formatted"]["value"]["switched_ns"], 0)
        assert value.count(stamps) == 1, "wait_since_ns no longer follows switched_ns"
        value = value.replace(stamps, struct.pack("QQ", ns, ns))
        self._bpftool(f"map update id {self._id} key {' '.join(entry['key'])} value hex {value.hex(' ')}")


def test_an_end_before_its_start_is_dropped_and_counted(machine, exporter):
    table = ThreadTable(exporter)
    with Workload(machine, "sleep", seconds=0.001) as sleeper:
        entry = wait_for(lambda: table.entry_if_asleep(sleeper.pid), what="the workload to block")
        table.set_stamps(entry, 2**62)
        before = exporter.scrape()
        sleeper.run()
    after = exporter.scrape()

    after.check_not_below(before)
    assert dropped(after - before, "clock_backwards") >= 2
    for histogram in ("sched_runqueue_wait_seconds", "sched_offcpu_seconds"):
        assert after.value(f"{histogram}_sum") < 365 * 86400
    assert after.bucket("sched_runqueue_wait_seconds", math.inf) == 0
    assert after.value("sched_runqueue_longest_wait_seconds") < 32
