"""Signals, the health checks, and sums that outlast 64 bits."""

import signal

import pytest

from harness import procfs
from harness.blame import ONCPU, WAIT
from harness.cgroups import Tree
from harness.exporter import Exporter
from harness.faults import wait_for_tick
from harness.machine import host_can_load_bpf
from harness.maps import mapped, maps_of
from harness.wait import wait_for
from harness.workload import measure
from live.node import Node
from live.startup import without_kernel_name

needs_host = pytest.mark.skipif(not host_can_load_bpf(), reason="this machine refuses BPF")


def test_sighup_reads_the_files_again_and_keeps_the_counters(live):
    node, aliases = Node(live), f"{live.tmpdir()}/aliases"
    node.make("/a.service")
    live.write(aliases, "/a.service good\n")
    with node.exporter(f"--cgroup.aliases={aliases}") as exporter:
        before = exporter.scrape()
        live.write(aliases, "bad\n")
        wait_for(lambda: exporter.log.count("line 1 has no name") == 1)
        exporter.process.signal(signal.SIGHUP)
        wait_for(lambda: exporter.log.count("line 1 has no name") == 2)
        after = exporter.scrape()
    after.check_not_below(before)
    assert after.value("process_start_time_seconds") == before.value("process_start_time_seconds")
    assert after.value("sched_cgroup_info", alias="good") == 1


def test_a_report_drops_its_privileges_and_prints_what_it_has_on_sighup(live):
    def statuses():
        return live.run(f"cat /proc/{report.pid}/task/*/status", check=False).stdout

    with Exporter(live) as server, live.spawn(f"exec {live.program('sched_exporter')} --report=24h") as report:
        wait_for(lambda: statuses().count("Uid:\t65534\t65534") > 2)
        assert procfs.privileges(live, report.pid) == procfs.privileges(live, server.pid)
        report.signal(signal.SIGHUP)
        assert report.wait() == 0
    assert "waits" in report.stdout.lower() and report.stderr == ""


def test_it_is_healthy_but_not_ready_without_the_sched_collector(live):
    with Exporter(live, wrapper=without_kernel_name(live, "btf_trace_sched_switch")) as exporter:
        assert exporter.scrape().value("sched_exporter_collector_success", collector="softirq") == 1
        ready = exporter.request("/-/ready")
        assert ready.status == 503 and b"collector sched is down" in ready.body
        assert exporter.request("/-/healthy").status == 200
    with Exporter(live, "--no-collector.sched") as exporter:
        assert exporter.request("/-/ready").status == 200


def test_node_exporter_s_web_flags_are_taken(live):
    with Exporter(live, "--web.config.file=", "--web.max-requests=0", "--web.disable-exporter-metrics") as exporter:
        sent = exporter.scrape().names()
    assert "sched_exporter_build_info" in sent and not [name for name in sent if name.startswith("process_")]


@needs_host
def test_no_sum_falls_when_the_kernel_s_counters_wrap(host):
    """Each word of a row that holds one of the sums is pushed past 2^64 twice, in steps of 146 years."""
    step, steps = 1 << 62, 9
    sums = {"sched_offcpu_seconds_sum": {"state": "sleep"}, "sched_oncpu_seconds_sum": {"end": "blocked"},
            "sched_runqueue_wait_seconds_sum": {"kind": "wakeup", "priority": "normal"},
            ONCPU: {"cgroup": "/a.service"}, "sched_cgroup_wait_cause_seconds_total": {"cgroup": "/a.service"}}
    with Tree(host) as tree:
        [service] = tree.make_top("/a.service")
        with Exporter(host, *tree.as_hierarchy(), "--web.enable-lifecycle", "--no-collector.softirq") as exporter:
            with service.workload("sleep", count=50, seconds=0.001) as load:
                load.run()
            wait_for(lambda: exporter.scrape().value(ONCPU, cgroup=service.name, default=0) > 0)
            exporter.request("/-/pause", "POST")
            first = earlier = wait_for_tick(exporter)
            [rows] = maps_of(exporter, "cpus")
            with mapped(rows) as words:
                places = {name: find_sum(words, rows, first, name, labels) for name, labels in sums.items()}
                for number in range(steps):
                    for place in places.values():
                        words[place] = (words[place] + step) % (1 << 64)
                    later = exporter.scrape()
                    later.check_not_below(earlier)
                    earlier = later

                # With no scrape in between, the tick alone must see the wrap.
                for _ in range(2):
                    place = places["sched_offcpu_seconds_sum"]
                    words[place] = (words[place] + 3 * step) % (1 << 64)
                    for _ in range(2):
                        wait_for_tick(exporter, "/metrics?exclude[]=sched")
                last = exporter.scrape()
    for name, labels in sums.items():
        assert (earlier - first).value(name, **labels) == pytest.approx(steps * step / 1e9)
    assert (earlier - first).value(f"{WAIT}_sum", cgroup=service.name) == pytest.approx(steps * step / 1e9)
    assert (last - earlier).value("sched_offcpu_seconds_sum") == pytest.approx(6 * step / 1e9)


def find_sum(words, rows, scrape, name, labels):
    """The place in CPU 0's row of the word whose total over all rows is the largest of these series.

    A cgroup's counters may hold the same figure as the host's, and come later in the row.
    """
    wanted_ns = round(max(one.value for one in scrape.series(name, **labels)) * 1e9)
    size = rows["bytes_value"] // 8
    places = [place for place in range(size) if sum(words[place::size]) == wanted_ns]
    return places[-1 if "cgroup" in labels else 0]


def test_kernel_memory_follows_the_cpus_that_are_online(live):
    sizes = []
    for possible in (64, 2048):
        node = Node(live)
        live.write(f"{node.root}/sys/devices/system/cpu/possible", f"0-{len(procfs.online_cpus(live)) + possible}\n")
        with node.exporter() as exporter:
            sizes.append(exporter.kernel_bytes())
    assert sizes[1] == sizes[0]


def test_a_cpu_without_counters_is_counted_and_asks_for_a_restart(live):
    with Node(live, cpus=1).exporter() as exporter:
        measure(exporter, "sleep", count=10, seconds=0.001, cpu=procfs.usable_cpus(live)[-1])
        assert exporter.scrape().value("sched_exporter_dropped_total", reason="cpu_table_full") >= 20
        health = exporter.request("/-/healthy")
    assert health.status == 503 and b"restart" in health.body
