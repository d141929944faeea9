"""A kernel thread that takes a service's CPU is named by its family, or by the cgroup that it has joined."""

import contextlib

import pytest

from harness.blame import CAUSE, CULPRIT, ONCPU, ranked
from harness.wait import wait_for
from harness.workload import Workload
from incidents.stage import (ENDLESS, KERNEL, SOFTIRQS, Burner, Services, by_default_on, causes, cpu_1_set_aside,
                             length, module, network_interrupts_on, only_on, pids_of, settings, start_exporter)

pytestmark = by_default_on("6.1")


def cpu_seconds(guest, pids):
    return sum(int(guest.read(f"/proc/{pid}/schedstat").split()[0]) for pid in pids) / 1e9


def suffer(exporter, victim, disturbance, used, seconds=0.5):
    """The victim spins on CPU 1 until a disturbance has used so many seconds there.

    Returns the metrics' growth, and that of used(), which is the kernel's figure.
    """
    with victim.workload("spin", seconds=600, cpu=1) as spinner:
        before = ranked(exporter, victim)
        spinner.start()
        earlier = used()
        with disturbance():
            wait_for(lambda: used() > earlier + seconds, what="the kernel thread to run", interval=0.2)
        took = used() - earlier
        spinner.finish_early()

    def caught_up():
        """Families lag by up to a tick, and each CPU may hold back a millisecond."""
        scrape = ranked(exporter, victim)
        lag = scrape.value(CAUSE, cgroup=victim.name, cause="kernel") - scrape.value(KERNEL, cgroup=victim.name)
        return 0 <= round(lag, 6) < 0.005 and scrape

    return wait_for(caught_up, 10, "the families to add up to the kernel cause", interval=0.2) - before, took


def check_family(growth, victim, family, took):
    families = {one.labels["thread"]: one.value for one in growth.series(KERNEL, cgroup=victim.name)}
    assert families.get(family) == pytest.approx(took, rel=0.25), (families, causes(growth, victim))
    assert "rest" in families and len(families) <= 4


def test_dm_crypt_s_workers_are_named(guest, exporter, tree, disk):
    """A reader on CPU 0 has its blocks decrypted on CPU 1."""
    [victim] = tree.take(1)
    with module(guest, "dm-crypt"), settings(guest, {"/sys/devices/virtual/workqueue/cpumask": 2}), \
            Workload(guest, "crypt", path=disk) as mapping:
        def used():
            stats = guest.run("grep -l '^kworker/u' /proc/[0-9]*/comm | sed s/comm/schedstat/ | xargs cat").stdout
            return sum(int(line.split()[0]) for line in stats.splitlines()) / 1e9

        try:
            growth, took = suffer(exporter, victim,
                                  lambda: guest.spawn("exec dd if=/dev/dm-0 of=/dev/null bs=256k iflag=direct"), used)
        finally:
            mapping.run()
    check_family(growth, victim, "kworker", took)


def test_softirqs_in_ksoftirqd_are_that_thread_s(guest, exporter, tree, disk):
    """Block softirqs are deferred to ksoftirqd, and take 20 ms there. They count once, and not as `interrupt` too."""
    victim, reader = tree.take(2)
    pids, burns = pids_of(guest, r"ksoftirqd/1\)"), []

    @contextlib.contextmanager
    def reads():
        with Burner(guest, "softirq_entry", SOFTIRQS["block"], seconds=0.02, pause=0, in_ksoftirqd=True) as burner, \
                reader.workload("disk", path=disk, count=ENDLESS, pause=0.005, cpu=1) as source:
            burner.start()
            source.start()
            yield
            burns.extend(burner.stop())

    growth, took = suffer(exporter, victim, reads, lambda: cpu_seconds(guest, pids))
    assert length(burns) > 0.7 * took, "the scene did not come about"
    check_family(growth, victim, "ksoftirqd", took)
    assert causes(growth, victim)["interrupt"] < 0.3 * took


def reclaim(guest, exporter, victim, disk, kswapd):
    """Clean pages are quick to free, so each batch of them is made to take 2 ms."""
    @contextlib.contextmanager
    def reads():
        with Burner(guest, "mm_vmscan_lru_shrink_inactive", seconds=0.002, pause=0) as burner, \
                guest.spawn(f"exec dd if={disk} of=/dev/null bs=1M"):
            burner.start()
            yield

    return suffer(exporter, victim, reads, lambda: cpu_seconds(guest, [kswapd]))


def test_a_kernel_thread_that_has_joined_a_cgroup_belongs_to_it(guest, exporter, tree, disk, kswapd):
    """kswapd is moved into a cgroup, as a vhost worker joins that of its virtual machine, and then takes CPU 1."""
    victim, owner = tree.take(2)
    owner.add(kswapd)
    try:
        growth, took = reclaim(guest, exporter, victim, disk, kswapd)
    finally:
        guest.write(f"{tree.mount}/cgroup.procs", kswapd)
    blamed = growth.value(CULPRIT, 0, cgroup=victim.name, culprit=owner.name)
    assert blamed == pytest.approx(took, rel=0.25), causes(growth, victim)
    assert growth.value(KERNEL, 0, cgroup=victim.name, thread="kswapd") == 0
    assert growth.value(ONCPU, cgroup=owner.name) == pytest.approx(took, rel=0.25)
    # It is that cgroup's as a victim too.
    assert growth.value(CULPRIT, cgroup=owner.name, culprit=victim.name) > 0.1 * took


@by_default_on()
@only_on("6.1", "newest")
def test_kswapd_is_named(guest, exporter, tree, disk, kswapd):
    """A reader on CPU 0 fills the page cache, and kswapd empties it on CPU 1."""
    [victim] = tree.take(1)
    growth, took = reclaim(guest, exporter, victim, disk, kswapd)
    check_family(growth, victim, "kswapd", took)


@by_default_on()
@only_on("6.1", "newest")
def test_kcompactd_is_named(guest, exporter, tree):
    """It wakes twice a second to see whether memory needs compacting, and is made to take 50 ms each time."""
    [victim] = tree.take(1)
    pids = pids_of(guest, r"kcompactd0\)")

    @contextlib.contextmanager
    def compaction():
        with Burner(guest, "mm_compaction_kcompactd_sleep", seconds=0.05, pause=0) as burner:
            burner.start()
            yield

    guest.run(f"taskset -p 2 {pids[0]}")
    try:
        growth, took = suffer(exporter, victim, compaction, lambda: cpu_seconds(guest, pids), seconds=0.25)
    finally:
        guest.run(f"taskset -p ff {pids[0]}")
    check_family(growth, victim, "kcompactd", took)


@pytest.mark.slow_on("host")
def test_a_threaded_interrupt_handler_is_named(boot):
    """The network card's handler runs in a thread on CPU 1, and is made to take 20 ms."""
    guest = boot("6.1", kernel_args=["threadirqs"])
    pids = pids_of(guest, r"irq/\d+-virtio")

    @contextlib.contextmanager
    def packets():
        with Burner(guest, "softirq_raise", SOFTIRQS["net_rx"], seconds=0.02, pause=0.02) as burner, \
                network_interrupts_on(guest, 1):
            burner.start()
            yield

    with cpu_1_set_aside(guest), Services(guest) as tree, start_exporter(guest) as exporter:
        [victim] = tree.take(1)
        growth, took = suffer(exporter, victim, packets, lambda: cpu_seconds(guest, pids))
    check_family(growth, victim, "irq", took)
