"""An exporter with every collector on, under load, as real Prometheus and VictoriaMetrics servers recorded it."""

import contextlib
import os
import re
import time
from typing import NamedTuple

import pytest

from harness import procfs, victoria
from harness.blame import CULPRIT, DEEP
from harness.cgroups import Tree
from harness.exporter import Exporter
from harness.programs import calls, install
from harness.prometheus import MAJORS, Prometheus, job, target_of
from harness.wait import wait_for
from harness.workload import ready

POD_UID, CONTAINER_ID = "0f1e2d3c-1111-2222-3333-444455556666", "ab" * 32
# A little more than the rate window of boards.fill.
LOADED_SECONDS = 4.5


def flags(machine):
    """A new collector is turned on here, and given work in `loads`."""
    always = [DEEP, "--bpf.stats", "--collector.hardirq", "--function=empty=/calls:empty",
              "--count=switches=sched/sched_switch",
              # No block lasts that long, so the stacks of other programs stay unread.
              "--collector.stacks", "--stacks.min-block=1h"]
    return always + ["--collector.ipi"] * has_ipi_tracepoints(machine)


def loads(victim, hog, cpu):
    """They run until every server has recorded the contention, however long that takes."""
    return [victim.workload("spin", seconds=60, cpu=cpu, nice=-5),
            victim.workload("sleep", count=6000, seconds=0.01, cpu=cpu),
            hog.workload("spin", seconds=60, cpu=cpu, nice=-5)]


def gaps(machine):
    """The metrics for which this scene has no data, each with the reason."""
    reasons = {"sched_cgroup_runqueue_oldest_wait_seconds":
               "starving a task for over a second takes a real-time hog, which is for guests only",
               "sched_cgroup_realtime_wait_seconds": "a real-time hog is for guests only"}
    reasons["sched_ext_queue_wait_seconds"] = "it takes a BPF scheduler, which is for guests only"
    reasons["sched_exporter_shared_row_updates_total"] = "it takes more than 128 CPUs"
    if not has_ipi_tracepoints(machine):
        reasons["sched_ipis_total"] = "its tracepoints came with Linux 6.4"
    return reasons


def has_ipi_tracepoints(machine):
    return tuple(map(int, re.findall(r"\d+", machine.run("uname -r").stdout)[:2])) >= (6, 4)


def lay_out_host(machine, root, cgroup_mount):
    """The real /sys, but for a sched_ext scheduler, and kubelet's link to the victim."""
    machine.run(f"cd {root} && mkdir -p sys/fs sys/kernel/sched_ext/root var/log/containers && "
                f"ln -s /sys/devices /sys/bus sys && ln -s /sys/kernel/irq sys/kernel && "
                f"ln -s {cgroup_mount} sys/fs/cgroup && ln -s /var/log/pods/shop_api-0_{POD_UID}/api/0.log "
                f"var/log/containers/api-0_shop_api-{CONTAINER_ID}.log")
    for name, text in {"state": "enabled", "root/ops": "simple", "enable_seq": "1"}.items():
        machine.write(f"{root}/sys/kernel/sched_ext/{name}", f"{text}\n")
    return [f"--path.sysfs={root}/sys", f"--path.rootfs={root}"]


class Scene(NamedTuple):
    """`servers` goes by version and storage. The load ran during the seconds before `time`."""

    servers: dict
    time: float
    victim: str
    hog: str
    gaps: dict


@pytest.fixture(scope="module")
def scene(live):
    program = install(live, "calls.c")
    with contextlib.ExitStack() as lasting:
        with contextlib.ExitStack() as stack:
            tree = stack.enter_context(Tree(live))
            victim, hog = tree.make_all(f"kubepods/pod{POD_UID}/{CONTAINER_ID}", "hog.service")
            paths = lay_out_host(live, os.path.dirname(program), tree.mount)
            target = stack.enter_context(target_of(stack.enter_context(Exporter(live, *paths, *flags(live)))))
            both = {"always_scrape_classic_histograms": True}
            setups = {(major, storage): {} for major in MAJORS for storage in ("classic", "native")}
            servers = {(major, storage): lasting.enter_context(
                Prometheus(major, [job("sched", target, **options)], native=storage != "classic"))
                for (major, storage), options in (setups | {(3, "both"): both}).items()}
            servers |= {(version, "classic"): lasting.enter_context(victoria.Server(version, [job("sched", target)]))
                        for version in victoria.VERSIONS}
            caller = stack.enter_context(calls(live, program))
            running = stack.enter_context(ready(*loads(victim, hog, procfs.usable_cpus(live)[-1])))
            for server in servers.values():
                server.wait_for_scrapes(1)
            for load in running:
                load.start()
            started = time.time()

            def recorded():
                caller.make("empty", 20)
                now = time.time() - 0.5
                blamed = f'rate({CULPRIT}{{culprit="{hog.name}"}}[4s]) > 0 and on (cgroup) sched_cgroup_finding_info'
                is_done = now > started + LOADED_SECONDS and all(s.query(blamed, time=now) for s in servers.values())
                return is_done and now

            at = wait_for(recorded, 20, "every server to see the hog", interval=0.1)
        yield Scene(servers, at, "k8s/shop/api-0/api", hog.name, gaps(live))
