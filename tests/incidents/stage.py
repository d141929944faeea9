"""What the scenes share: a guest's settings and modules, long stretches in its kernel, and questions to ask."""

import contextlib
import json
import re
import sysconfig
import urllib.parse

import pytest

from harness.blame import CAUSE, DEEP, WAIT, check_causes_add_up
from harness.cgroups import Tree
from harness.exporter import Exporter
from harness.guest import KERNELS
from harness.initramfs import modules_in_load_order
from harness.paths import ROOT, fetched
from harness.programs import compiled
from harness.wait import wait_for
from harness.workload import Workload

INTERRUPTED = "sched_cgroup_interrupted_seconds_total"
KERNEL = "sched_cgroup_wait_kernel_seconds_total"
FEATURE = "sched_exporter_feature"
SOFTIRQS = {"timer": 1, "net_rx": 3, "block": 4, "rcu": 9}
ENDLESS = 10**6


def by_default_on(*kernels):
    """Leaves the other guests to the slow suite."""
    return pytest.mark.slow_on(*(kernel for kernel in KERNELS if kernel not in kernels))


def only_on(*kernels):
    # pytest keeps a fixture only for the very same parameter object, so an equal string would restart the exporter.
    return pytest.mark.parametrize("guest", [kernel for kernel in KERNELS if kernel in kernels], indirect=True)


def slow_case(*values):
    """A parameter set that only the slow suite runs."""
    return pytest.param(*values, marks=by_default_on())


def start_exporter(machine, *flags):
    return Exporter(machine, DEEP, *flags)


class Services(Tree):
    """Made before the exporter starts, since a later cgroup waits a second for its name. No two scenes share one."""

    def __enter__(self):
        super().__enter__()
        self._unused = self.make_all(*(f"s{number}.service" for number in range(32)))
        return self

    def take(self, count):
        return [self._unused.pop() for _ in range(count)]

    def make_below(self, service, name):
        return self.make(f"{service.name.removeprefix(self.name + '/')}/{name}")


@contextlib.contextmanager
def settings(guest, values):
    """Writes files of /proc and /sys, and puts their contents back at the end."""
    assert guest.is_guest
    with contextlib.ExitStack() as undo:
        for path, value in values.items():
            undo.callback(guest.write, path, guest.read(path))
            guest.write(path, str(value))
        yield


@contextlib.contextmanager
def module(guest, name, parameters=""):
    """Loads a kernel module, with those that it depends on, and unloads them at the end."""
    directory = guest.tmpdir()
    with contextlib.ExitStack() as undo:
        for one, data in modules_in_load_order(fetched(f"linux-{guest.name}"), [name]).items():
            if not re.search(rf"^{one} ", guest.read("/proc/modules"), re.M):
                guest.write(f"{directory}/{one}.ko", data)
                guest.run(f"insmod {directory}/{one}.ko {parameters if one == name else ''}")
                undo.callback(guest.run, f"rmmod {one}")
        yield


def pids_of(guest, pattern):
    return re.findall(rf"^(\d+) \({pattern}", guest.run("cat /proc/[0-9]*/stat", check=False).stdout, re.M)


def network_interrupts_on(guest, cpu):
    numbers = re.findall(r"^ *(\d+):.*virtio", guest.read("/proc/interrupts"), re.M)
    return settings(guest, {f"/proc/irq/{number}/smp_affinity": 1 << cpu for number in numbers})


def loopback_packets_on(guest, cpu):
    return settings(guest, {"/sys/class/net/lo/queues/rx-0/rps_cpus": 1 << cpu})


@contextlib.contextmanager
def cpu_1_set_aside(guest):
    """Keeps the test's own commands and their packets on CPU 0, and lets a real-time task have all of CPU 1."""
    guest.run("mount -t debugfs none /sys/kernel/debug", check=False)
    servers = guest.run("ls /sys/kernel/debug/sched/fair_server/cpu1/runtime", check=False).stdout.split()
    with settings(guest, {"/proc/sys/kernel/sched_rt_runtime_us": -1, **dict.fromkeys(servers, 0)}), \
            network_interrupts_on(guest, 0):
        guest.run("taskset -p 1 1")  # the first process starts all that a test runs
        try:
            yield
        finally:
            guest.run("taskset -p ff 1")


@contextlib.contextmanager
def ksoftirqd_first_on(guest, cpu):
    """Lets a test move a task to another cgroup while a real-time hog has this CPU.

    Such a move waits for an RCU grace period, and that needs a softirq on each busy CPU. Before Linux 6.5, once a slow
    softirq has woken ksoftirqd, the later ones wait for that thread. Behind the hog it would never run.
    """
    [pid] = pids_of(guest, rf"ksoftirqd/{cpu}\)")
    chrt = guest.program("chrt")
    guest.run(f"{chrt} --fifo --pid 99 {pid}")
    try:
        yield
    finally:
        guest.run(f"{chrt} --other --pid 0 {pid}")


class Burner(Workload):
    """Spins for `seconds` at a tracepoint on one CPU, at most once per `pause`. See tests/workloads/burn.c."""

    def __init__(self, guest, tracepoint, argument=-1, seconds=0.03, pause=0.03, in_ksoftirqd=False, cpu=1,
                 is_deferred=False):
        assert guest.is_guest
        super().__init__(guest, "burn")
        guest.write("/tmp/burn.o", compiled("burn.bpf.c", f"-I{ROOT}",
                                            f"-idirafter/usr/include/{sysconfig.get_config_var('MULTIARCH')}"))
        self._command = (f"exec {guest.program('burn')} /tmp/burn.o {tracepoint} {argument} {cpu} {in_ksoftirqd:d} "
                         f"{seconds * 1e9:.0f} {pause * 1e9:.0f} {is_deferred:d}")

    def stop(self):
        """Returns the start and end of each burn."""
        self.process.send()
        report = self.finish()
        return list(zip(report.each("began_seconds"), report.each("ended_seconds")))


def delays(report):
    """When each wakeup of a `ticker` or a `reader` was due, and when it ran."""
    return list(zip(report.each("due_seconds"), report.each("ran_seconds")))


def length(spans):
    return sum(end - start for start, end in spans)


def overlap(spans, others):
    return sum(max(0, min(end, other_end) - max(start, other_start))
               for start, end in spans for other_start, other_end in others)


def causes(growth, victim):
    """Maps each cause to the victim's seconds. One that the exporter does not report has none."""
    check_causes_add_up(growth)
    return Seconds({one.labels["cause"]: one.value for one in growth.series(CAUSE, cgroup=victim.name)})


class Seconds(dict):
    def __missing__(self, key):
        return 0


def waited(growth, victim):
    return growth.value(f"{WAIT}_sum", cgroup=victim.name)


def stalls(exporter, cgroup=None):
    response = exporter.request("/stalls" + (f"?cgroup={urllib.parse.quote(cgroup, safe='')}" if cgroup else ""))
    assert response.status == 200, response
    return json.loads(response.body)


def stall_of(exporter, victim, tid, at_least, among="recent"):
    """A thread's longest listed wait, once one of that many seconds is listed."""
    def listed():
        own = [one for one in stalls(exporter, victim.name)[among] if one["task"]["tid"] == tid]
        return own and own[0]["wait_seconds"] >= at_least and own[0]

    return wait_for(listed, 10, f"a wait of {at_least} s in /stalls", interval=0.2)
