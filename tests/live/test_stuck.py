"""A file that hangs or a log that blocks delays only itself."""

import contextlib
import os
import signal
import threading
from types import SimpleNamespace

import pytest

from harness.blame import DEEP, named, names
from harness.cgroups import Tree
from harness.exporter import Exporter
from harness.faults import STUCK, Mount, PipedExporter, count_threads, hung, wait_for_tick
from harness.machine import host_can_load_bpf
from harness.programs import calls, install
from harness.wait import wait_for
from live.node import ID, POD, Node

pytestmark = pytest.mark.skipif(not host_can_load_bpf(), reason="this machine refuses BPF")

STOP_SECONDS = 5


@pytest.fixture
def stack():
    with contextlib.ExitStack() as made:
        yield made


def stuck(exporter):
    return {one.labels["source"] for one in exporter.scrape().series(STUCK) if one.value}


def info(exporter, name):
    return next((one.labels for one in exporter.scrape().series("sched_cgroup_info", cgroup=name)), {})


def check_goes_on(exporter):
    threads = count_threads(exporter)
    wait_for_tick(exporter)
    assert [exporter.request(path).status for path in ("/-/healthy", "/-/ready", "/stalls")] == [200] * 3
    assert count_threads(exporter) <= threads + 1


def check_stops(exporter):
    exporter.process.signal(signal.SIGTERM)
    assert exporter.process.wait(STOP_SECONDS) == 0


def test_hung_files_are_reported_once_and_delay_nothing_else(host, stack):
    node, files = Node(host), host.tmpdir()
    node.make("/old.service", f"{POD}/{ID}")
    node.link("db", "main")
    os.symlink("/sys/bus", f"{node.root}/sys/bus")
    host.write(f"{files}/aliases", "/old.service before\n")
    host.write(f"{files}/web.yml", "")
    probed, other = install(host, "calls.c"), install(host, "calls.c")
    mounts = [stack.enter_context(Mount(host, one)) for one in (node.root, files, os.path.dirname(probed))]
    root, config, programs = (one.path for one in mounts)
    exporter = stack.enter_context(Exporter(
        host, f"--path.sysfs={node.root}/sys", f"--path.rootfs={root}", f"--cgroup.aliases={config}/aliases",
        f"--web.config.file={config}/web.yml", f"--function=hung=/proc/self/root{programs}/calls:empty",
        f"--function=local=/proc/self/root{other}:empty"))
    sources = {"kubelet_links", "aliases", "web_config", "probed_files"}

    with hung(exporter, *mounts):
        wait_for(lambda: stuck(exporter) == sources)
        check_goes_on(exporter)
        node.make("/new.service", f"{POD}/{'ef' * 32}")
        node.link("db", "sidecar", "ef" * 32)
        host.write(f"{files}/aliases", "/old.service after\n")
        os.unlink(other)
        wait_for(lambda: "/new.service" in names(exporter.scrape()))
        wait_for(lambda: exporter.scrape().value("sched_exporter_probe_attached", probe="local") == 0)
        assert "k8s/shop/db/main" in names(exporter.scrape())
        assert info(exporter, "/old.service")["alias"] == "before"

    wait_for(lambda: "k8s/shop/db/sidecar" in names(exporter.scrape()))
    wait_for(lambda: info(exporter, "/old.service")["alias"] == "after" and not stuck(exporter))
    wait_for(lambda: exporter.log.count("answers again") == len(sources))
    assert exporter.log.count("is stuck") == len(sources)
    assert exporter.scrape().value("sched_exporter_probe_attached", probe="hung") == 1

    with hung(exporter, *mounts):
        wait_for_tick(exporter)
        check_stops(exporter)


def test_a_hung_proc_or_sys_delays_only_what_comes_from_it(host, stack):
    node = Node(host)
    node.put_process("/old.service", "old", 10)
    sysfs, procfs = (stack.enter_context(Mount(host, f"{node.root}/{name}")) for name in ("sys", "proc"))
    exporter = stack.enter_context(
        Exporter(host, f"--path.sysfs={sysfs.path}", f"--path.procfs={procfs.path}", f"--path.rootfs={node.root}"))
    with hung(exporter, procfs):
        node.put_process("/new.service", "new", 11)
        node.put_process(f"{POD}/{'cd' * 32}", "pause", 12)
        wait_for(lambda: stuck(exporter) == {"commands", "pod_processes"})
        node.put_process(f"{POD}/{ID}", "postgres", 13)
        node.link("db", "main")
        wait_for(lambda: {"/new.service", "k8s/shop/db/main"} <= names(exporter.scrape()))
    wait_for(lambda: info(exporter, "/new.service")["command"] == "new")

    with hung(exporter, sysfs):
        node.make("/late.service")
        wait_for(lambda: "cgroup_tree" in stuck(exporter))
        check_goes_on(exporter)
        assert "/old.service" in names(exporter.scrape())
    wait_for(lambda: "/late.service" in names(exporter.scrape()))


def test_a_profile_of_a_program_on_a_hung_mount_holds_up_only_profiles(host, stack):
    def take_profile():
        answers.append(exporter.request(f"/debug/pprof/switches?seconds=1&format=folded&pid={program.pid}"))

    mount = stack.enter_context(Mount(host, os.path.dirname(install(host, "calls.c"))))
    program = stack.enter_context(calls(host, f"{mount.path}/calls"))
    program.make("nanosleep")
    exporter = stack.enter_context(Exporter(host, "--collector.stacks", "--stacks.user"))
    answers, client = [], threading.Thread(target=take_profile)
    with hung(exporter, mount):
        client.start()
        wait_for(lambda: program.make("nanosleep") or stuck(exporter) == {"profiled_files"})
        check_goes_on(exporter)
        assert exporter.request("/debug/pprof/offcpu?seconds=0.1").status == 429
    client.join()
    assert answers[0].status == 200 and not stuck(exporter)


def test_sigterm_ends_a_start_that_is_stuck(host, stack):
    mount = stack.enter_context(Mount(host, host.tmpdir()))
    mount.server.signal(signal.SIGSTOP)
    with host.spawn(f"exec {host.program('sched_exporter')} --web.config.file={mount.path}/web.yml") as process:
        wait_for(lambda: "request_wait_answer" in host.read(f"/proc/{process.pid}/wchan")
                 or "fuse" in host.read(f"/proc/{process.pid}/stack"))
        process.signal(signal.SIGTERM)
        assert process.wait(STOP_SECONDS) == 0


def test_a_blocked_log_loses_only_lines_and_counts_them(host, stack):
    def log_two_lines():
        assert [exporter.request(path, "POST").status for path in ("/-/pause", "/-/resume")] == [200] * 2

    tree = stack.enter_context(Tree(host))
    exporter = stack.enter_context(PipedExporter(host, DEEP, "--web.enable-lifecycle"))
    with exporter.log_blocked():
        for _ in range(400):
            log_two_lines()
        named(exporter, tree.make("new.service"))
        check_goes_on(exporter)
        lost = exporter.scrape().value("sched_exporter_log_lines_dropped_total")
    assert lost > 0
    wait_for(lambda: exporter.log.count("msg=paused") + exporter.log.count("msg=resumed") + lost == 800)

    with exporter.log_blocked():
        log_two_lines()
        check_stops(exporter)


def test_many_uprobes_leave_room_for_a_profile_and_do_not_hold_up_the_stop(host):
    paths = [install(host, "calls.c") for _ in range(32)]
    flags = [f"--function=f{number}{name}={path}:{name}" for number, path in enumerate(paths)
             for name in ("empty", "caller", "sleeper", "hang")]
    # More mapped files than a profile takes, so that it holds all the descriptors that it can.
    copies = host.tmpdir()
    host.run(f"for i in $(seq 520); do cp /bin/true {copies}/$i; done")
    script = ("import glob, mmap, os, time\n"
              f"maps = [mmap.mmap(os.open(one, 0), 0, prot=5) for one in glob.glob('{copies}/*')]\n"
              "while True: time.sleep(0.01)")
    flags += ["--collector.stacks", "--stacks.user"]
    with host.spawn(f'exec prlimit --nofile=2048: /usr/bin/python3 -c "{script}"') as mapper, \
            Exporter(host, *flags, wrapper="prlimit --nofile=1024:") as exporter, \
            host.connect(exporter.port) as client:
        client.sendall(f"GET /debug/pprof/offcpu?seconds=60&pid={mapper.pid} HTTP/1.0\r\n\r\n".encode())
        wait_for(lambda: exporter.scrape().value("process_open_fds") > 1100)
        check_stops(exporter)


def test_a_report_ends_although_a_file_hangs(host, stack):
    files = host.tmpdir()
    host.write(f"{files}/aliases", "")
    mount = stack.enter_context(Mount(host, files))
    with host.spawn(f"exec {host.program('sched_exporter')} --report=2s --report.count=2 "
                    f"--cgroup.aliases={mount.path}/aliases") as report:
        assert "Measured" in report.readline()
        with hung(SimpleNamespace(machine=host, process=report, pid=report.pid), mount):
            assert report.wait(20) == 0
