"""Eight scrapers beside fork storms and cgroup churn: a few seconds under each sanitizer, or 10 minutes when slow."""

import os
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness.blame import CULPRIT, DEEP, check_causes_add_up
from harness.cgroups import Tree
from harness.exporter import Exporter
from harness.machine import host_can_load_bpf
from harness.paths import BUILD
from lint.builds import build, sanitized_build

SLOW = bool(os.environ.get("SCHED_EXPORTER_SLOW"))
SANITIZED = {"asan": sanitized_build, "tsan": lambda: build("tsan", "clang", "-Db_sanitize=thread", "-Db_lundef=false")}


def scrape_until(exporter, stop):
    earlier, n = exporter.scrape(), 0
    while not stop.wait(1 if SLOW else 0.2):
        now = exporter.scrape()
        now.check_consistent()
        now.check_not_below(earlier, may_vanish=True)
        check_causes_add_up(now)
        assert now.series(CULPRIT) and exporter.request("/stalls", headers={"Accept-Encoding": "gzip"}).status == 200
        earlier, n = now, n + 1
    return n


def soak(exporter, tree, seconds):
    """Returns a scrape from each tenth of the time."""
    storm = (f"for i in $(seq {seconds * 2 + 20}); do c={tree.folder}/job-$i.scope; mkdir $c; "
             "sh -c \"echo 0 >$c/cgroup.procs; for j in $(seq -s ' ' 30); do /bin/true & done; wait\"; "
             f"rmdir {tree.folder}/job-$((i - 4)).scope 2>/dev/null; sleep 0.5; done")
    stop, samples = threading.Event(), []
    with exporter.machine.spawn(storm), ThreadPoolExecutor(8) as pool:
        scrapers = [pool.submit(scrape_until, exporter, stop) for _ in range(8)]
        try:
            for _ in range(10):
                time.sleep(seconds / 10)
                samples.append(exporter.scrape())
        finally:
            stop.set()
        assert all(scraper.result() > 0 for scraper in scrapers)
    return samples


@pytest.mark.parametrize("kind", ["plain", "asan", "tsan"] if SLOW else ["asan"])
def test_soak(host, kind, monkeypatch):
    if not host_can_load_bpf():
        pytest.skip("this machine refuses BPF")
    folder = BUILD if kind == "plain" else SANITIZED[kind]()
    monkeypatch.setattr(host, "program", lambda name: f"{folder}/{name}")
    # LeakSanitizer must be able to trace the process at its exit. A report of either changes the exit status.
    with Tree(host) as tree, Exporter(host, DEEP, "--cgroup.keep=3s", "--collector.hardirq", "--user=root",
                                      wrapper="env UBSAN_OPTIONS=halt_on_error=1") as exporter:
        samples = soak(exporter, tree, 600 if kind == "plain" else 30 if SLOW else 4)
    if kind == "plain":
        for name, slack in (("process_resident_memory_bytes", 1 << 20), ("process_open_fds", 4)):
            values = [sample.value(name) for sample in samples]
            print(name, values)
            assert min(values[-3:]) <= min(values[1:4]) + slack
