"""Series that appear and go keep all their seconds through rate() and increase(), on real Prometheus servers.

The default run scrapes every 1 and 4 s, with jobs of 1.5 s. The slow suite scrapes every 15 and 60 s, with jobs of 6 s.
"""

import contextlib
import itertools
import os
import threading

import pytest

from harness import procfs
from harness.blame import CAUSE, CULPRIT, ONCPU, WAIT
from harness.cgroups import Tree
from harness.exporter import Exporter
from harness.prometheus import Prometheus, job, target_of

FAST, SLOW, JOB_SECONDS = (15, 60, 6) if os.environ.get("SCHED_EXPORTER_SLOW") else (1, 4, 1.5)
VICTIM, STEADY = "/system.slice/api.service", "/system.slice/steady.service"


class Scene:
    """A service that always wants its CPU, a small steady neighbor, and jobs that each get a new cgroup."""

    def __init__(self, machine, stack):
        self.tree = stack.enter_context(Tree(machine))
        self.flags = (*self.tree.as_hierarchy(), "--cgroup.keep=1s")
        self.place = {"cpu": procfs.usable_cpus(machine)[-1], "nice": -10}
        self.victim, steady = self.tree.make_top(VICTIM, STEADY)
        loads = (self.victim.workload("spin", seconds=3600, **self.place),
                 steady.workload("ticker", seconds=3600, pause=0.05, busy=0.002, **self.place))
        self.loads = [stack.enter_context(load) for load in loads]
        self.numbers = itertools.count()
        self.used = {}

    def start(self):
        for load in self.loads:
            load.start()

    def run_job(self, seconds=JOB_SECONDS):
        [cgroup] = self.tree.make_top(f"/system.slice/run-r{next(self.numbers)}.scope")
        with cgroup.workload("spin", count=3, seconds=seconds, **self.place) as load:
            load.run()
        self.used[cgroup.name] = cgroup.cpu_seconds()
        self.tree.remove(f".{cgroup.name}")
        return cgroup.name

    def stop(self):
        for load in self.loads:
            load.process.kill()


@pytest.fixture
def stack():
    with contextlib.ExitStack() as made:
        yield made


def start_servers(stack, exporter, *setups):
    target = stack.enter_context(target_of(exporter))
    servers = [stack.enter_context(Prometheus(major, [job("sched", target)], interval=f"{seconds}s"))
               for major, seconds in setups]
    for server in servers:
        server.wait_for_more_scrapes(1)
    return servers


def keep_curling(stack, exporter):
    def curl():
        while not stop.wait(0.2):
            exporter.scrape()

    stop, thread = threading.Event(), threading.Thread(target=curl)
    thread.start()
    stack.callback(thread.join)
    stack.callback(stop.set)


def increases(server, at, selector, by):
    """Over all that the server has stored. It is asked at the time of a scrape, so that it extrapolates little."""
    return {dict(labels)[by]: value
            for labels, value in server.values(f"sum by ({by}) (increase({selector}[1h]))", time=at).items()}


def check_no_counter_fell(server):
    for name in (CULPRIT, CAUSE, ONCPU, f"{WAIT}_bucket"):
        assert server.value(f"sum(resets({name}[1h]))") == 0, server.query(f"resets({name}[1h]) > 0")


def check_servers(scene, servers):
    """Each has every job's seconds by the kernel, and names a job and not the steady neighbor."""
    scene.stop()
    culprits = f'{CULPRIT}{{cgroup="{VICTIM}"}}'
    for server, at in [(server, server.wait_for_more_scrapes(2)) for server in servers]:
        blamed, ran = server.stored_growth(culprits, "culprit"), server.stored_growth(ONCPU, "cgroup")
        for name, seconds in scene.used.items():
            # A job counts under its slice until it is found, which takes up to half a second.
            assert seconds - 0.6 < ran[name] < 1.05 * seconds, (name, ran)
            assert blamed[name] == pytest.approx(ran[name], rel=0.15), (name, blamed)
        neighbor = server.stored_growth(f'{CAUSE}{{cgroup="{VICTIM}"}}', "cause")["neighbor"]
        assert sum(blamed.values()) == pytest.approx(neighbor, rel=0.02)

        rates = increases(server, at, culprits, "culprit")
        assert sum(rates[name] for name in scene.used) > rates[STEADY] > 0
        assert all(rates[name] > blamed[name] / 2 for name in scene.used), (rates, blamed)
        assert sum(rates.values()) == pytest.approx(
            increases(server, at, f'{CAUSE}{{cgroup="{VICTIM}"}}', "cause")["neighbor"], rel=0.1)
        check_no_counter_fell(server)


def test_short_jobs_reach_several_servers_with_curl_in_between(live, stack):
    """The first job falls between two scrapes of the slow servers, which are alike in all but their connection."""
    scene = Scene(live, stack)
    exporter = stack.enter_context(Exporter(live, *scene.flags))
    servers = start_servers(stack, exporter, (2, FAST), (3, SLOW), (3, SLOW))
    keep_curling(stack, exporter)
    scene.start()
    servers[1].wait_for_more_scrapes(1)
    for _ in range(4):
        scene.run_job()
    check_servers(scene, servers)


@pytest.mark.slow_on("host", "6.1")
def test_a_job_that_runs_while_prometheus_restarts(live, stack):
    scene = Scene(live, stack)
    exporter = stack.enter_context(Exporter(live, *scene.flags))
    servers = start_servers(stack, exporter, (2, FAST), (2, FAST))
    scene.start()
    for server in servers:
        server.wait_for_more_scrapes(2)
    with servers[0].stopped():
        scene.run_job()
    check_servers(scene, servers)


@pytest.mark.slow_on("host", "6.1")
def test_a_job_that_runs_just_after_the_exporter_restarts(live, stack):
    scene = Scene(live, stack)
    with Exporter(live, *scene.flags) as first:
        [server] = start_servers(stack, first, (3, SLOW))
        scene.start()
        server.wait_for_more_scrapes(1)
    stack.enter_context(Exporter(live, *scene.flags, port=first.port))
    name = scene.run_job()
    scene.stop()
    at = server.wait_for_more_scrapes(2)
    blamed = increases(server, at, f'{CULPRIT}{{cgroup="{VICTIM}"}}', "culprit")
    assert scene.used[name] - 0.6 < blamed[name] < 1.1 * scene.used[name]
