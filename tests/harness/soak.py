"""Scrapers and profiles beside storms of forks in cgroups that come and go, while one fault follows another."""

import contextlib
import json
import os
import random
import threading
import time
from concurrent.futures import ThreadPoolExecutor

from harness.blame import CULPRIT, DEEP, check_causes_add_up, named
from harness.cgroups import Tree
from harness.exporter import Exporter
from harness.faults import STUCK, Mount, PipedExporter, stopped
from harness.programs import install
from harness.wait import wait_for

# It stays root so that LeakSanitizer can trace it at its exit. A sanitizer's report changes the exit status.
FLAGS = (DEEP, "--cgroup.keep=3s", "--collector.hardirq", "--collector.stacks", "--web.enable-lifecycle", "--user=root")
# ThreadSanitizer reports on standard output, since a report to the blocked log would hang the thread that makes it.
WRAPPER = "env UBSAN_OPTIONS=halt_on_error=1 TSAN_OPTIONS=log_path=stdout"
SUCCESS = "sched_exporter_collector_success"
LOST_LINES = "sched_exporter_log_lines_dropped_total"


def storm(tree):
    return (f"i=0; while i=$((i + 1)); do c={tree.folder}/job-$i.scope; mkdir $c; "
            "sh -c \"echo 0 >$c/cgroup.procs; for j in $(seq -s ' ' 30); do /bin/true & done; wait\"; "
            f"rmdir {tree.folder}/job-$((i - 4)).scope 2>/dev/null; sleep 0.5; done")


class Soak:
    """`faults` maps each name to a function that returns a context manager, inside which the fault lasts."""

    def __init__(self, machine, stack, stop):
        self.machine, self.stop = machine, stop
        self.tree = stack.enter_context(Tree(machine))
        self.lines_asked_for = self.shortages = 0
        self.faults = {"stop": lambda: stopped(machine, self.exporter.process), "descriptors": self.no_descriptors}
        self.exporter = (self.start_in_guest if machine.is_guest else self.start_on_host)(stack)
        stack.enter_context(machine.spawn(storm(self.tree)))

    def start_on_host(self, stack):
        host, files = self.machine, self.machine.tmpdir()
        host.run(f"cd {files} && mkdir -p var/log/containers && touch aliases web.yml")
        mounts = {name: stack.enter_context(Mount(host, files)) for name in ("links", "aliases", "web")}
        mounts |= {name: stack.enter_context(Mount(host, f"/{name}", "direct_io", "ro")) for name in ("proc", "sys")}
        mounts["program"] = stack.enter_context(Mount(host, os.path.dirname(install(host, "calls.c"))))
        host.run(f"mkdir {files}/bin && mount --bind {mounts['program'].path} {files}/bin")
        stack.callback(host.run, f"umount -l {files}/bin")
        exporter = stack.enter_context(PipedExporter(
            host, *FLAGS, f"--path.rootfs={mounts['links'].path}", f"--path.procfs={mounts['proc'].path}",
            f"--cgroup.aliases={mounts['aliases'].path}/aliases", f"--web.config.file={mounts['web'].path}/web.yml",
            f"--path.sysfs={mounts['sys'].path}", "--function=/bin/calls:empty", wrapper=WRAPPER))
        self.faults |= {name: lambda mount=mount: self.hung_mount(mount) for name, mount in mounts.items()}
        self.faults["log"] = self.blocked_log
        return exporter

    def start_in_guest(self, stack):
        self.faults |= {"cpu": self.offline_cpu, "clock": self.stepped_clock}
        return stack.enter_context(Exporter(self.machine, *FLAGS))

    @contextlib.contextmanager
    def hung_mount(self, mount):
        with stopped(self.machine, mount.server):
            yield
            wait_for(lambda: self.exporter.scrape().value(STUCK), what="the hang to be noticed")

    @contextlib.contextmanager
    def blocked_log(self):
        with self.exporter.log_blocked():
            for _ in range(400):
                assert {self.exporter.request(path, "POST").status for path in ("/-/pause", "/-/resume")} == {200}
                self.lines_asked_for += 2
            yield

    @contextlib.contextmanager
    def no_descriptors(self):
        def set_limit(number):
            self.machine.run(f"{self.machine.program('prlimit')} --pid {self.exporter.pid} --nofile={number}:")

        self.shortages += 1
        set_limit(3)
        try:
            yield
        finally:
            set_limit(1024)
            self.shortages += 1

    @contextlib.contextmanager
    def offline_cpu(self):
        self.machine.write("/sys/devices/system/cpu/cpu1/online", "0")
        yield
        self.machine.write("/sys/devices/system/cpu/cpu1/online", "1")

    @contextlib.contextmanager
    def stepped_clock(self):
        self.machine.run("date -s @$(($(date +%s) - 86400))")
        yield
        self.machine.run("date -s @$(($(date +%s) + 86400))")

    def repeat(self, action, interval):
        """Returns how often it succeeded. Only a lack of descriptors excuses a connection that fails."""
        n = 0
        while not self.stop.wait(interval):
            before = self.shortages
            try:
                action()
                n += 1
            except OSError:
                if before == self.shortages and before % 2 == 0:
                    raise
        return n

    def scraper(self):
        def scrape():
            nonlocal earlier
            now = self.exporter.scrape()
            now.check_consistent()
            now.check_not_below(earlier, may_vanish=True)
            assert now.value(SUCCESS, collector="sched") == 1, now.series("sched_exporter_tick_age_seconds")
            check_causes_add_up(now)
            assert now.series(CULPRIT)
            assert self.exporter.request("/stalls", headers={"Accept-Encoding": "gzip"}).status == 200
            earlier = now

        earlier = self.exporter.scrape()
        return scrape

    def summarize(self):
        for route in ("/summary?seconds=900", "/history"):
            answer = self.exporter.request(route)
            assert answer.status == 200 and json.loads(answer.body), answer

    def profile(self):
        before = self.shortages
        answer = self.exporter.request("/debug/pprof/offcpu?seconds=0.5&format=folded")
        assert answer.status in (200, 409) or before != self.shortages or before % 2, answer

    def settle(self):
        """Waits until it has recovered from all faults, and returns a scrape."""
        def is_well():
            with contextlib.suppress(OSError):
                scrape = self.exporter.scrape()
                return self.exporter.request("/-/ready").status == 200 and not scrape.value(STUCK) and scrape

        return wait_for(is_well, what="it to recover")

    def check_losses_are_counted(self):
        def count_lines():
            return sum(self.exporter.log.count(f"msg={word}") for word in ("paused", "resumed"))

        wait_for(lambda: count_lines() + self.exporter.scrape().value(LOST_LINES) >= self.lines_asked_for)
        named(self.exporter, self.tree.make("last.service"))


def soak(machine, seconds, seed=1, stop=None):
    """Returns a scrape from after each fault. Every kind comes once before any comes again. `stop` ends it early."""
    schedule, samples = random.Random(seed), []
    with contextlib.ExitStack() as stack, ThreadPoolExecutor() as pool:
        run = Soak(machine, stack, stop or threading.Event())
        actions = [run.profile, run.summarize, *(run.scraper() for _ in range(4))]
        clients = [pool.submit(run.repeat, action, 1) for action in actions]
        end, longest = time.monotonic() + seconds, min(8, 1.5 * seconds / len(run.faults))
        try:
            while time.monotonic() < end - longest and not run.stop.is_set():
                for name in schedule.sample(sorted(run.faults), len(run.faults)):
                    with run.faults[name]():
                        run.stop.wait(schedule.uniform(longest / 4, longest))
                    samples.append(run.settle())
        finally:
            run.stop.set()
        assert 0 not in [client.result() for client in clients]
        run.check_losses_are_counted()
    return samples
