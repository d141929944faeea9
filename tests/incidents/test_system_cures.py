"""The advice for kernel threads, interrupts and a BPF scheduler at least halves the victim's delay.

These findings have no commands, since the exporter cannot know the device, or whose work it is. Each test checks
that the advice has the words for a remedy, and then applies that remedy.
"""

import contextlib
import threading

import pytest

from harness.sched_ext import NICE_HELD, scheduler
from harness.wait import wait_for
from harness.workload import Workload
from incidents.clinic import LIGHT, check_cured, first_finding
from incidents.node import Node
from incidents.stage import (ENDLESS, SOFTIRQS, Burner, by_default_on, loopback_packets_on, module,
                             network_interrupts_on, only_on, settings)
from rules.cases import INTERRUPTS, KERNEL

pytestmark = by_default_on()

API, READER = "/system.slice/api.service", "/system.slice/reader.service"
# Its requests are long, so that a timer which a busy host makes late is little of their delay.
HEAVY = {"pause": 0.01, "busy": 0.04}
WORKQUEUE_CPUS = "/sys/devices/virtual/workqueue/cpumask"


def diagnose(clinic, node, victim, family=None):
    """For the cause `kernel` if there is a family, and else for `interrupt`. Returns the advice and the delay."""
    _, before = clinic.diagnose(node, victim)
    # As the runbooks do. The load that gives the kernel its work may have findings too.
    summary = clinic.latest(cgroup=API)
    if family:
        finding = first_finding(summary, API, "kernel", "relieve_kernel", [], [family], ["CPU 1"])
    else:
        finding = first_finding(summary, API, "interrupt", "spread_interrupts", [], mentions=["CPU 1"])
    clinic.check_alert_agrees(KERNEL if family else INTERRUPTS, finding)
    return finding["cure"]["advice"], before


def keep_off_cpu_1(node, advice):
    assert "keep api.service off" in advice
    node.paste(["systemctl set-property api.service AllowedCPUs=0"])


def read_endlessly(node, device, *options):
    folder = node.cgroup(READER).folder
    return node.enter_context(node.guest.spawn(
        f"echo $$ > {folder}/cgroup.procs && while dd if={device} of=/dev/null {' '.join(options)}; do :; done"))


def check_still_reads(reader):
    """A cure that has killed the load proves nothing."""
    assert reader.status is None, reader.describe()


@only_on("6.1")
@pytest.mark.parametrize("remedy", ["cpumask", "io.max"])
def test_dm_crypt_s_workers(clinic, node, disk, remedy):
    guest = node.guest
    node.controller("io")
    node.enter_context(module(guest, "dm-crypt"))
    node.enter_context(settings(guest, {WORKQUEUE_CPUS: 2}))
    node.callback(node.enter_context(Workload(guest, "crypt", path=disk)).run)
    with Node(guest, clinic.rootfs) as scene:
        victim = scene.service(API, **HEAVY)
        reader = read_endlessly(scene, "/dev/dm-0", "bs=256k", "iflag=direct")
        advice, before = diagnose(clinic, scene, victim, "kworker")
        assert remedy in advice
        if remedy == "cpumask":
            guest.write(WORKQUEUE_CPUS, "1")
        else:
            scene.cgroup(READER).set("io.max", f"{guest.read('/sys/block/dm-0/dev').strip()} rbps={256 << 10}")
        check_cured(victim, before)
        check_still_reads(reader)


@only_on("6.1")
def test_kswapd_rests_once_the_cgroup_that_fills_memory_is_limited(clinic, disk, kswapd, node):
    """Clean pages are quick to free, so each batch of them is made to take 6 ms on CPU 1.

    That keeps kswapd busy even where a busy host slows the reader.
    """
    node.controller("memory")
    victim = node.service(API, **HEAVY)
    node.enter_context(Burner(node.guest, "mm_vmscan_lru_shrink_inactive", seconds=0.006, pause=0)).start()
    reader = read_endlessly(node, disk, "bs=1M")
    wait_for(lambda: "pgscan_kswapd 0\n" not in node.guest.read("/proc/vmstat"), what="memory to fill")
    advice, before = diagnose(clinic, node, victim, "kswapd")
    assert "memory.high" in advice
    node.paste(["systemctl set-property reader.service MemoryHigh=16M"])
    check_cured(victim, before)
    check_still_reads(reader)


@only_on("6.1")
def test_a_service_is_kept_off_the_cpu_of_a_busy_ksoftirqd(clinic, node, disk):
    victim = node.service(API, **HEAVY)
    node.enter_context(Burner(node.guest, "softirq_entry", SOFTIRQS["block"], 0.02, 0, in_ksoftirqd=True)).start()
    node.enter_context(Workload(node.guest, "disk", path=disk, count=ENDLESS, pause=0.005, cpu=1)).start()
    advice, before = diagnose(clinic, node, victim, "ksoftirqd")
    keep_off_cpu_1(node, advice)
    check_cured(victim, before)


def burn_on_each_cpu(node, tracepoint, argument=-1):
    """The interrupt takes 60 ms wherever it runs, so a cure only moves it."""
    burners = [node.enter_context(Burner(node.guest, tracepoint, argument, 0.06, 0.02, cpu=cpu)) for cpu in (0, 1)]
    burners[1].start()
    return burners[0]


@only_on("6.1", "newest")
@pytest.mark.parametrize("remedy", ["rps_cpus", "cpuset"])
def test_packets_in_softirqs(clinic, node, remedy):
    guest, victim = node.guest, node.service(API, **LIGHT)
    node.enter_context(loopback_packets_on(guest, 1))
    node.enter_context(Workload(guest, "packets", count=ENDLESS, pause=0.005, cpu=0)).start()
    on_cpu_0 = burn_on_each_cpu(node, "softirq_entry", SOFTIRQS["net_rx"])
    advice, before = diagnose(clinic, node, victim)
    if remedy == "cpuset":
        keep_off_cpu_1(node, advice)
    else:
        assert remedy in advice
        node.enter_context(loopback_packets_on(guest, 0))
        on_cpu_0.start()
    check_cured(victim, before)


@contextlib.contextmanager
def traffic(guest):
    """Each read is a few packets through the network card."""
    def read():
        while not done.wait(0.005):
            guest.read("/proc/uptime")

    done, thread = threading.Event(), threading.Thread(target=read)
    thread.start()
    try:
        yield
    finally:
        done.set()
        thread.join()


@only_on("6.1")
def test_a_device_s_interrupt_is_steered_away(clinic, node):
    """The exporter sees the interrupts that come while the victim runs, and the victim those that delay its timer."""
    guest, victim = node.guest, node.service(API, pause=0.005, busy=0.005)
    node.enter_context(network_interrupts_on(guest, 1))
    on_cpu_0 = burn_on_each_cpu(node, "irq_handler_entry")
    node.enter_context(traffic(guest))
    summary, before = clinic.diagnose(node, victim)
    finding = first_finding(summary, API, "interrupt", "spread_interrupts", [])
    clinic.check_alert_agrees(INTERRUPTS, finding)
    assert "smp_affinity" in finding["cure"]["advice"]
    node.enter_context(network_interrupts_on(guest, 0))
    on_cpu_0.start()
    check_cured(victim, before)


@only_on("newest")
def test_a_bpf_scheduler_that_holds_a_task_is_stopped(clinic, node):
    victim = node.service(API, nice=NICE_HELD, **LIGHT)
    with scheduler(node.guest):
        summary, before = clinic.diagnose(node, victim)
    assert "try without it" in first_finding(summary, API, "idle", "check_scheduler", [])["cure"]["advice"]
    check_cured(victim, before)
