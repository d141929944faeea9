"""Sick or unusual hosts, in scenes that need a kernel of their own."""

import pytest

from harness import procfs
from harness.blame import DEEP, named, names
from harness.cgroups import Tree
from harness.exporter import Exporter
from harness.faults import TICK_AGE, stopped, wait_for_tick
from harness.maps import Entry
from harness.programs import calls, install
from harness.wait import wait_for
from harness.workload import Workload, measure, ready
from incidents.stage import by_default_on, cpu_1_set_aside, module, only_on

pytestmark = by_default_on("6.1")

OLDEST = "sched_runqueue_oldest_wait_seconds"
DROPPED = "sched_exporter_dropped_total"
SWITCHES = "sched_context_switches_total"


def health(exporter):
    return [exporter.request(path).status for path in ("/-/healthy", "/-/ready")]


def test_a_starved_tick_shows_its_age_and_no_stale_gauge(guest):
    with cpu_1_set_aside(guest), Exporter(guest) as exporter:
        assert exporter.scrape().series(OLDEST) and health(exporter) == [200, 200]
        with ready(Workload(guest, "spin", seconds=600, cpu=1, policy="fifo")) as (hog,):
            hog.start()
            guest.run(f"taskset -p 2 {exporter.pid}")
            wait_for(lambda: exporter.scrape().value(TICK_AGE) > 5)
            assert not exporter.scrape().series(OLDEST) and health(exporter) == [503, 503]
        wait_for(lambda: health(exporter) == [200, 200])
        assert exporter.scrape().series(OLDEST)


@only_on("6.1")
@pytest.mark.slow_on("6.1")
def test_only_the_oldest_waits_have_series_when_a_full_node_starves(guest):
    def ages():
        return {one.labels["cgroup"]: one.value
                for one in exporter.scrape().series("sched_cgroup_runqueue_oldest_wait_seconds")}

    with cpu_1_set_aside(guest), Tree(guest) as full, Exporter(guest) as exporter:
        # Each stops itself, and starves once it is continued.
        one = "taskset 2 sh -c 'echo 0 >s$0.service/cgroup.procs; kill -STOP $$' $n"
        with guest.spawn(f"cd {full.folder}; for n in $(seq 280); do mkdir s$n.service; {one} & done; wait"):
            wait_for(lambda: len([one for one in names(exporter.scrape()) if f"{full.name}/s" in one]) == 280, 120,
                     interval=1)
            with Workload(guest, "spin", seconds=600, cpu=1, policy="fifo") as hog:
                hog.start()
                guest.run(f"cd {full.folder}; kill -CONT $(cat s1.service/cgroup.procs)")
                wait_for(ages, interval=0.5)
                guest.run(f"cd {full.folder}; kill -CONT $(cat s*.service/cgroup.procs)")
                shown = wait_for(lambda: len(now := ages()) > 40 and min(now.values()) > 3 and now, interval=1)
    assert len(shown) <= 220 and f"{full.name}/s1.service" in shown


@pytest.mark.parametrize("flag", ["pid", "tid"])
def test_a_stranger_with_a_filtered_id_is_not_measured(guest, flag):
    with Workload(guest, "sleep", count=5, seconds=0.001) as first:
        pid = first.pid
        with Exporter(guest, f"--filter.{flag}={pid}") as exporter:
            # Stopped, so that only the probes can tell the two apart.
            with stopped(guest, exporter.process):
                first.run()
                guest.run(f"echo {pid - 1} >/proc/sys/kernel/ns_last_pid; "
                          f"sh -c 'test $$ = {pid} && for i in $(seq 100); do usleep 100; done; test $$ = {pid}'; exit")
            wait_for(lambda: f"--filter.{flag} has ended" in exporter.log)
            assert 5 <= exporter.scrape().value(SWITCHES) < 100


def test_drops_are_filtered_as_samples_are(guest):
    with Workload(guest, "sleep", count=5, seconds=0.001) as wanted, \
            Exporter(guest, f"--filter.pid={wanted.pid}", "--sched.max-threads=64") as exporter:
        measure(exporter, "threads", count=200)
        wanted.run()
        scrape = exporter.scrape()
    assert scrape.value(DROPPED, collector="sched") <= 3 * scrape.value(SWITCHES) < 100


def test_the_entry_of_a_thread_whose_end_was_not_reported_is_freed(guest):
    with Exporter(guest) as exporter, Workload(guest, "sleep", count=1) as dead, \
            Workload(guest, "sleep", count=1) as alive:
        entries = [Entry(exporter, one.pid) for one in (dead, alive)]
        before = entries[0].read()
        dead.run()
        wait_for(lambda: entries[0].read()[:8] == bytes(8))
        entries[0].write(before)
        wait_for(lambda: entries[0].read()[:8] == bytes(8), what="the sweep")
        assert int.from_bytes(entries[1].read()[:4], "little") == alive.pid


@pytest.mark.slow_on("6.1")
def test_the_entry_of_a_thread_that_calls_exec_during_a_pause_is_freed(guest):
    with Exporter(guest, "--web.enable-lifecycle") as exporter, Workload(guest, "exec") as program:
        [second] = procfs.thread_ids(guest, program.pid) - {program.pid}
        entry = Entry(exporter, second)
        assert exporter.request("/-/pause", "POST").status == 200
        program.start()
        wait_for(lambda: guest.read(f"/proc/{program.pid}/comm") == "cat\n")
        assert exporter.request("/-/resume", "POST").status == 200
        wait_for(lambda: entry.read()[:8] == bytes(8), what="the sweep")


def test_probes_and_profiles_work_where_proc_hides_other_users(guest):
    path = install(guest, "calls.c")
    guest.run("mount -o remount,hidepid=2 /proc")
    try:
        with calls(guest, path) as program, \
                Exporter(guest, f"--function=f=/proc/{program.pid}/root{path}:empty", f"--filter.pid={program.pid}",
                         "--collector.stacks") as exporter:
            assert exporter.request(f"/debug/pprof/offcpu?seconds=0.1&pid={program.pid}").status == 200
            wait_for_tick(exporter)
            assert wait_for_tick(exporter).value("sched_exporter_probe_attached", probe="f") == 1
            guest.run(f"rm {path}")
            wait_for(lambda: exporter.scrape().value("sched_exporter_probe_attached", probe="f") == 0)
    finally:
        guest.run("mount -o remount,hidepid=0 /proc")


def test_children_can_do_the_work_on_files_where_fuse_seems_mounted(guest):
    """The guests have no FUSE. A child loads the probes, and they must outlast it."""
    path = install(guest, "calls.c")
    guest.run("mount -t tmpfs none /sys/class/bdi && touch /sys/class/bdi/0:99")
    try:
        with Tree(guest) as tree, calls(guest, path) as program, \
                Exporter(guest, DEEP, f"--function=f={path}:empty", "--collector.stacks", "--stacks.user") as exporter:
            named(exporter, tree.make("new.service"))
            assert exporter.request(f"/debug/pprof/offcpu?seconds=0.1&pid={program.pid}").status == 200
            program.make("empty")
            scrape = exporter.scrape()
            children_ticks = sum(map(int, guest.read(f"/proc/{exporter.pid}/stat").split()[15:17]))
    finally:
        guest.run("umount /sys/class/bdi")
    assert scrape.value("sched_function_duration_seconds_count") > 0
    assert scrape.value("process_cpu_seconds_total") > children_ticks / 200 > 0.1


@pytest.mark.slow_on("host")
def test_thousands_of_possible_cpus_and_a_handler_with_a_comma_in_its_name(boot):
    def runs():
        return exporter.scrape().value("sched_hardirq_duration_seconds_count", irq="acme,nic-rxtx", default=0)

    guest = boot("6.1", kernel_args=["possible_cpus=2048"], devices=["vmxnet3"])
    assert guest.read("/sys/devices/system/cpu/possible") == "0-2047\n"
    guest.write("/sys/devices/system/cpu/cpu1/online", "0")
    guest.write("/sys/fs/cgroup/cgroup.subtree_control", "+memory")
    with Tree(guest) as limited, module(guest, "vmxnet3"):
        limited.set("memory.max", 256 << 20)
        wrapper = f"""sh -c 'echo 0 >{limited.folder}/cgroup.procs && exec "$@"' sh"""
        with Exporter(guest, "--collector.hardirq", wrapper=wrapper) as exporter:
            guest.write("/sys/devices/system/cpu/cpu1/online", "1")
            growth, _ = measure(exporter, "pingpong", count=100, cpu=1)
            assert growth.value("sched_cpu_runqueue_wait_seconds_total", cpu=1) > 0 and health(exporter) == [200, 200]

            # This driver names its handlers after the interface.
            guest.run("ip link set eth1 name acme,nic && ip link set acme,nic up")
            wait_for(lambda: guest.run("arping -D -c 1 -w 1 -I acme,nic 192.0.2.1", check=False) and runs())
        with Exporter(guest, "--collector.hardirq") as exporter:
            listed = {one.labels["irq"] for one in exporter.scrape().series("sched_hardirq_duration_seconds_count")}
    assert "acme,nic-rxtx" in listed and "acme" not in listed
