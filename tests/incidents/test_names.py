"""Names, in scenes that need a kernel of their own."""

import pytest

from harness.blame import CAUSE, CULPRIT, named, names, ranked, spin_together
from harness.cgroups import Cgroup, Tree
from harness.exporter import Exporter
from harness.prometheus import Prometheus, job, target_of
from harness.wait import wait_for
from harness.workload import measure, ready
from incidents.stage import (ENDLESS, KERNEL, SOFTIRQS, Burner, by_default_on, cpu_1_set_aside, ksoftirqd_first_on,
                             module, only_on)

pytestmark = by_default_on("6.1")


def test_a_wait_that_outlasts_a_name_is_not_blamed_on_the_slot_s_next_holder(guest):
    """The victim's one wait begins behind the hog, and ends only after the hog's slot has changed hands."""
    with cpu_1_set_aside(guest), ksoftirqd_first_on(guest, 1), Tree(guest) as tree:
        victim, hog, keeper = tree.make_top("/victim", "/hog", "/keeper")
        with Exporter(guest, *tree.as_hierarchy(), "--cgroup.max=4", "--cgroup.keep=1s") as exporter, \
                ready(hog.workload("spin", seconds=600, cpu=1, policy="fifo"),
                      victim.workload("spin", seconds=0.01, cpu=1, policy="fifo")) as (spinner, waiter):
            named(exporter, victim, hog, keeper)
            spinner.start()
            wait_for(lambda: hog.cpu_seconds() > 0.1)
            waiter.start()
            wait_for(lambda: hog.cpu_seconds() > 1.2)
            keeper.add(spinner.pid)
            tree.remove("hog")
            [heir] = named(exporter, *tree.make_top("/heir"))
            spinner.finish_early()
            waiter.finish()
            scrape = ranked(exporter, victim)
    assert scrape.value(CAUSE, cgroup=victim.name) > 1
    assert scrape.value(CULPRIT, cgroup=victim.name, culprit=heir.name, default=0) < 0.05


@only_on("6.1")
@pytest.mark.slow_on("6.1")
def test_new_kernel_threads_blocked_sites_and_interrupts_reach_prometheus_whole(guest):
    """Each series appears, and gains its time, while the server is stopped."""
    def totals(name, by, **labels):
        return {one.labels[by]: one.value for one in exporter.scrape().series(name, **labels)}

    irqs, sites = "sched_hardirq_duration_seconds_count", "sched_blocked_seconds_total"
    driver = "/sys/bus/pnp/drivers/rtc_cmos"
    clock = guest.run(f"cd {driver} && echo 00:*").stdout.strip()
    guest.write(f"{driver}/unbind", clock)
    with cpu_1_set_aside(guest), Tree(guest) as tree, module(guest, "null_blk", "poll_queues=0"), \
            Exporter(guest, "--collector.stacks", "--collector.hardirq") as exporter, target_of(exporter) as target, \
            Prometheus(3, [job("sched", target)], interval="2s") as server:
        victim, reader = named(exporter, *tree.make_all("victim.service", "reader.service"))
        server.wait_for_more_scrapes(1)
        with server.stopped():
            known = set(totals(irqs, "irq")) | set(totals(sites, "site"))
            with victim.workload("spin", seconds=600, cpu=1) as spinner, \
                    Burner(guest, "softirq_entry", SOFTIRQS["block"], 0.02, 0, in_ksoftirqd=True) as burner, \
                    reader.workload("disk", path="/dev/nullb0", count=ENDLESS, pause=0.005, cpu=1) as source:
                for load in (spinner, burner, source):
                    load.start()
                wait_for(lambda: totals(KERNEL, "thread", cgroup=victim.name).get("ksoftirqd", 0) > 0.3)
            guest.run("taskset -p 3 1")  # this load needs both CPUs
            measure(exporter, "block", state="uninterruptible", count=10, seconds=0.05)
            guest.write(f"{driver}/bind", clock)
            rtc = guest.run("ls /sys/class/rtc").stdout.strip()  # rtc1, if the kernel still holds the old device
            # The first interrupt makes the exporter look for the new handler, and a later one counts under it.
            wait_for(lambda: guest.run(f"echo +1 >/sys/class/rtc/{rtc}/wakealarm", check=False)
                     and totals(irqs, "irq").get(rtc), interval=0.5)
        server.wait_for_more_scrapes(2)
        [site] = {"kernel_clone", "wait_for_vfork_done"} & set(totals(sites, "site"))
        assert not {site, rtc} & known
        assert server.stored_growth(sites, "site")[site] == pytest.approx(totals(sites, "site")[site], rel=0.02)
        assert server.stored_growth(irqs, "irq")[rtc] == totals(irqs, "irq")[rtc]
        assert server.stored_growth(f'{KERNEL}{{cgroup="{victim.name}"}}', "thread")["ksoftirqd"] == pytest.approx(
            totals(KERNEL, "thread", cgroup=victim.name)["ksoftirqd"], rel=0.02)


@pytest.mark.spoils_guest
@only_on("6.1")
def test_containers_that_exist_only_in_the_v1_tree(guest):
    """On a hybrid host, both containers are in containerd's own cgroup as far as cgroup2 knows."""
    mount = guest.tmpdir()
    wait_for(lambda: guest.run(f"mount -t cgroup -o cpu none {mount}", check=False).status == 0,
             what="cgroup2 to let go of the cpu controller")
    victim, hog = (Cgroup(guest, mount, f"/default/{name}") for name in ("redis", "zstd"))
    guest.run(f"mkdir -p {victim.folder} {hog.folder}")
    with victim.workload("spin", seconds=600), Exporter(guest) as exporter:
        wait_for(lambda: "set --cgroup.hierarchy=v1" in exporter.log, what="the warning")
        assert victim.name not in names(exporter.scrape())
    with Exporter(guest, "--cgroup.hierarchy=v1") as exporter:
        spin_together(victim, hog, seconds=1)
        assert ranked(exporter, victim).value(CULPRIT, cgroup=victim.name, culprit=hog.name) > 0.2
        assert "--cgroup.hierarchy" not in exporter.log


@pytest.mark.spoils_guest
@only_on("6.1")
def test_a_busy_newcomer_wins_a_name_in_a_v1_tree_without_cpuacct(guest):
    """Such a tree has no file with a cgroup's CPU time."""
    mount = guest.tmpdir()
    wait_for(lambda: guest.run(f"mount -t cgroup -o cpu none {mount}", check=False).status == 0,
             what="cgroup2 to let go of the cpu controller")
    hog, *quiet = (Cgroup(guest, mount, f"/{name}.service") for name in ("hog", "a", "b", "c"))
    guest.run(f"mkdir {' '.join(one.folder for one in (hog, *quiet))}")
    with Exporter(guest, "--cgroup.hierarchy=v1", "--cgroup.max=4") as exporter:
        named(exporter, *quiet)
        with ready(hog.workload("spin", seconds=600)) as (spinner,):
            spinner.start()
            wait_for(lambda: hog.name in names(exporter.scrape()))
