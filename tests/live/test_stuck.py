"""A file that hangs or a log that blocks delays only itself."""

import contextlib
import os
import re
import signal
import socket
import threading

import pytest

from harness.blame import DEEP, named, names
from harness.cgroups import Tree
from harness.exporter import LISTENING, Exporter
from harness.faults import STUCK, Mount, OutputFile, PipedExporter, Relay, children, hung, stopped, wait_for_tick
from harness.machine import host_can_load_bpf
from harness.procfs import thread_ids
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
    """A source gets its thread on first use, which may be at any tick. A leak would add threads at every one."""
    def leaves_no_new_thread():
        threads = thread_ids(exporter.machine, exporter.pid)
        assert [exporter.request(path).status for path in ("/-/healthy", "/-/ready", "/stalls")] == [200] * 3
        wait_for_tick(exporter)
        return thread_ids(exporter.machine, exporter.pid) <= threads

    wait_for(leaves_no_new_thread, what="a tick and requests that leave no new thread")


def check_ends(exporter):
    exporter.process.signal(signal.SIGTERM)
    assert exporter.process.wait(STOP_SECONDS) == 0
    with pytest.raises(ConnectionRefusedError):
        socket.create_connection(("127.0.0.1", exporter.port))


def check_stops(exporter):
    """Whatever it leaves behind has neither its port nor its probes."""
    host = exporter.machine
    links = set(re.findall(r"link_id:\s+(\d+)", host.run(f"cat /proc/{exporter.pid}/fdinfo/*", check=False).stdout))
    check_ends(exporter)
    assert links
    for link in links:
        wait_for(lambda: "No such file" in host.run(f"{host.program('bpftool')} link show id {link}", False).stderr)


def has_ended(pid):
    with contextlib.suppress(FileNotFoundError, ProcessLookupError), open(f"/proc/{pid}/stat") as stat:
        return stat.read().rpartition(")")[2].split()[0] == "Z"
    return True


def test_hung_files_are_reported_once_and_delay_nothing_else(host, stack):
    node, files = Node(host), host.tmpdir()
    node.make("/old.service", f"{POD}/{ID}")
    node.link("db", "main")
    os.symlink("/sys/bus", f"{node.root}/sys/bus")
    host.write(f"{files}/aliases", "/old.service before\n")
    host.write(f"{files}/web.yml", "")
    probed, other = install(host, "calls.c"), install(host, "calls.c")
    mounts = [stack.enter_context(Relay(host, one)) for one in (node.root, files, os.path.dirname(probed))]
    root, config, programs = (one.path for one in mounts)
    exporter = stack.enter_context(Exporter(
        host, f"--path.sysfs={node.root}/sys", f"--path.rootfs={root}", f"--cgroup.aliases={config}/aliases",
        f"--web.config.file={config}/web.yml", f"--function=hung=/proc/self/root{programs}/calls:empty",
        f"--function=local=/proc/self/root{other}:empty"))
    sources = {"kubelet_links", "aliases", "web_config", "probed_files"}

    with hung(*mounts):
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

    with hung(*mounts):
        wait_for(lambda: stuck(exporter) == sources)
        left, n_threads = children(host, exporter.pid), len(thread_ids(host, exporter.pid))
        check_stops(exporter)
    assert len(sources) <= len(left) <= n_threads
    wait_for(lambda: all(map(has_ended, left)))


def test_a_hung_proc_or_sys_delays_only_what_comes_from_it(host, stack):
    node = Node(host)
    node.put_process("/old.service", "old", 10)
    sysfs, procfs = (stack.enter_context(Relay(host, f"{node.root}/{name}")) for name in ("sys", "proc"))
    exporter = stack.enter_context(
        Exporter(host, f"--path.sysfs={sysfs.path}", f"--path.procfs={procfs.path}", f"--path.rootfs={node.root}"))
    with hung(procfs):
        node.put_process("/new.service", "new", 11)
        node.put_process(f"{POD}/{'cd' * 32}", "pause", 12)
        wait_for(lambda: stuck(exporter) == {"commands", "pod_processes"})
        node.put_process(f"{POD}/{ID}", "postgres", 13)
        node.link("db", "main")
        wait_for(lambda: {"/new.service", "k8s/shop/db/main"} <= names(exporter.scrape()))
    wait_for(lambda: info(exporter, "/new.service")["command"] == "new")

    with hung(sysfs):
        node.make("/late.service")
        wait_for(lambda: "cgroup_tree" in stuck(exporter))
        check_goes_on(exporter)
        assert "/old.service" in names(exporter.scrape())
    wait_for(lambda: "/late.service" in names(exporter.scrape()))

    with hung(sysfs, procfs):
        wait_for(sysfs.holds_a_request)
        check_stops(exporter)


def test_a_profile_of_a_program_on_a_hung_mount_holds_up_only_profiles(host, stack):
    def take_profile():
        answers.append(exporter.request(f"/debug/pprof/switches?seconds=1&format=folded&pid={program.pid}"))

    mount = stack.enter_context(Relay(host, os.path.dirname(install(host, "calls.c"))))
    program = stack.enter_context(calls(host, f"{mount.path}/calls"))
    program.make("nanosleep")
    exporter = stack.enter_context(Exporter(host, "--collector.stacks", "--stacks.user"))
    answers, client = [], threading.Thread(target=take_profile)
    with hung(mount):
        client.start()
        wait_for(lambda: program.make("nanosleep") or stuck(exporter) == {"profiled_files"})
        check_goes_on(exporter)
        assert exporter.request("/debug/pprof/offcpu?seconds=0.1").status == 429
    client.join()
    assert answers[0].status == 200 and not stuck(exporter)


def test_sigterm_ends_it_during_a_profile_that_is_stuck(host, stack):
    mount = stack.enter_context(Relay(host, os.path.dirname(install(host, "calls.c"))))
    program = stack.enter_context(calls(host, f"{mount.path}/calls"))
    program.make("nanosleep")
    exporter = stack.enter_context(Exporter(host, "--collector.stacks", "--stacks.user"))
    with hung(mount), host.connect(exporter.port) as client:
        client.sendall(f"GET /debug/pprof/offcpu?seconds=1&pid={program.pid} HTTP/1.0\r\n\r\n".encode())
        wait_for(lambda: stuck(exporter) == {"profiled_files"})
        check_stops(exporter)


@pytest.mark.parametrize("flag, status", [
    ("--web.config.file={}/web.yml", 0),
    ("--cgroup.aliases={}/aliases", 0),
    ("--function=/proc/self/root{}/calls:empty", 0),
    ("--path.rootfs={}/root >/dev/null 2>&1", -signal.SIGTERM),
])
def test_sigterm_ends_a_start_that_is_stuck(host, stack, flag, status):
    mount = stack.enter_context(Relay(host, host.tmpdir()))
    command = f"exec {host.program('sched_exporter')} --web.listen-address=127.0.0.1:0 {flag.format(mount.path)}"
    with hung(mount), host.spawn(command) as process:
        wait_for(mount.holds_a_request)
        process.signal(signal.SIGTERM)
        assert process.wait(STOP_SECONDS) == status


def test_sigterm_ends_it_with_a_file_open_on_a_hung_mount(host, stack):
    """Closing a file is a request too."""
    files = host.tmpdir()
    host.write(f"{files}/kallsyms", host.read("/proc/kallsyms")[:100000])
    mount = stack.enter_context(Mount(host, files))
    exporter = stack.enter_context(Exporter(host, "--collector.stacks", f"--path.procfs={mount.path}"))
    assert f"{mount.path}/kallsyms" in host.run(f"readlink /proc/{exporter.pid}/fd/*", check=False).stdout
    with stopped(host, mount.server):
        check_stops(exporter)


def logging_to(host, stack, log, flags=""):
    exporter = Exporter(host)
    exporter.process = stack.enter_context(host.spawn(
        f"exec {host.program('sched_exporter')} --web.listen-address=127.0.0.1:0 {flags} >{log.file} 2>&1"))
    exporter.port = int(wait_for(lambda: LISTENING.search(log.read()))[1])
    return exporter


def test_a_log_on_a_hung_mount_holds_up_nothing_else_and_recovers(host, stack):
    """The child that reads a program's unwind tables would inherit the file, and wait to close it."""
    log = stack.enter_context(OutputFile(host))
    exporter = logging_to(host, stack, log, "--collector.stacks --stacks.user")
    program = stack.enter_context(calls(host, install(host, "calls.c")))
    with log.hung():
        exporter.process.signal(signal.SIGHUP)
        wait_for(log.holds_a_request)
        assert exporter.request(f"/debug/pprof/offcpu?seconds=0.1&pid={program.pid}").status == 200
        wait_for_tick(exporter)
    wait_for(lambda: "reloading" in log.read())
    check_stops(exporter)
    assert "stopping" in log.read()


def test_lines_that_a_full_mount_refuses_are_counted(host, stack):
    log = stack.enter_context(OutputFile(host))
    exporter = logging_to(host, stack, log, "--web.enable-lifecycle")
    with log.full():
        for path in ("/-/pause", "/-/resume") * 20:
            assert exporter.request(path, "POST").status == 200
        wait_for(lambda: exporter.scrape().value("sched_exporter_log_lines_dropped_total") == 40, 10, "the count")
    check_stops(exporter)
    assert "paused" not in log.read() and "stopping" in log.read()


def test_sigterm_ends_it_with_its_log_on_a_hung_mount(host, stack):
    log = stack.enter_context(OutputFile(host))
    exporter = logging_to(host, stack, log)
    with log.hung():
        check_stops(exporter)


@pytest.mark.parametrize("descriptors", [1024, 3])
def test_it_ends_without_closing_an_inherited_file_on_a_hung_mount(host, stack, descriptors):
    output, exporter = stack.enter_context(OutputFile(host)), Exporter(host, "--user=root")
    exporter._command += f" 3>{output.file}"
    with exporter, output.hung():
        host.run(f"prlimit --pid {exporter.pid} --nofile={descriptors}:")
        check_stops(exporter)


@pytest.mark.parametrize("flags, status", [
    ("--report=0.1s --report.count=1000 >", 1),
    ("--report=0.1s --report.format=pprof --collector.stacks >", 1),
    ("--check >", -signal.SIGTERM),
    ("--web.listen-address=127.0.0.1:0 2>", -signal.SIGTERM),
])
def test_sigterm_ends_it_with_its_output_on_a_hung_mount(host, stack, flags, status):
    output = stack.enter_context(OutputFile(host))
    command = f"{host.program('sched_exporter')} >/dev/null 2>&1 {flags}{output.file}"
    with host.spawn(f"""exec sh -c 'read go; exec "$@"' sh {command}""") as process:
        wait_for(lambda: host.read(f"/proc/{process.pid}/comm") == "sh\n", what="the file to be open")
        with output.hung():
            process.send()
            wait_for(output.holds_a_request)
            process.signal(signal.SIGTERM)
            assert process.wait(STOP_SECONDS) == status


def test_a_report_goes_on_with_its_log_on_a_hung_mount(host, stack):
    log = stack.enter_context(OutputFile(host))
    with host.spawn(f"exec {host.program('sched_exporter')} --report=1s --report.count=3 2>{log.file}") as report:
        assert "Measured" in report.readline()
        with log.hung():
            assert report.wait(20) == 0


def test_the_death_of_a_child_ends_the_exporter(host, stack):
    """It shares the exporter's memory, and may have held a lock."""
    files = host.tmpdir()
    host.write(f"{files}/aliases", "")
    mount = stack.enter_context(Mount(host, files))
    process = stack.enter_context(host.spawn(f"exec {host.program('sched_exporter')} --web.listen-address=127.0.0.1:0 "
                                             f"--cgroup.aliases={mount.path}/aliases"))
    while not LISTENING.search(process.readline(stderr=True)):
        pass
    with stopped(host, mount.server):
        while "is stuck" not in process.readline(stderr=True):
            pass
        os.kill(min(map(int, children(host, process.pid))), signal.SIGKILL)
    assert process.wait() == -signal.SIGKILL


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
        check_ends(exporter)


def test_a_report_ends_although_a_file_hangs(host, stack):
    files = host.tmpdir()
    host.write(f"{files}/aliases", "")
    mount = stack.enter_context(Relay(host, files))
    with host.spawn(f"exec {host.program('sched_exporter')} --report=2s --report.count=2 "
                    f"--cgroup.aliases={mount.path}/aliases") as report:
        assert "Measured" in report.readline()
        with hung(mount):
            assert report.wait(20) == 0
