"""Socket activation by systemd's own tool, readiness, and the unit. They need the host's systemd programs."""

import re
import socket
import urllib.request

import pytest

from harness.machine import host_can_load_bpf
from harness.paths import BUILD, ROOT
from live.startup import check_refusal


def test_it_serves_on_passed_sockets_and_says_when_it_is_ready(host):
    if not host_can_load_bpf():
        pytest.skip("this machine refuses BPF")
    notify_path = f"{host.tmpdir()}/notify"
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as notify, socket.socket(socket.AF_UNIX) as first:
        notify.bind(notify_path)
        notify.settimeout(30)
        # A free port that stays taken: both may bind it, and only one listens.
        with socket.socket() as holder:
            holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
            holder.bind(("127.0.0.1", 0))
            port = holder.getsockname()[1]
            with host.spawn(f"exec systemd-socket-activate -l 127.0.0.1:{port} -l {notify_path}.http "
                            f"-E NOTIFY_SOCKET={notify_path} {BUILD}/sched_exporter --web.systemd-socket") as process:
                assert all("Listening" in process.readline(stderr=True) for _ in range(2))
                opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
                assert b"sched_context_switches_total" in opener.open(f"http://127.0.0.1:{port}/metrics").read()
                first.connect(f"{notify_path}.http")
                first.sendall(b"GET /-/ready HTTP/1.0\r\n\r\n")
                assert first.recv(12).endswith(b" 200")
                assert notify.recv(100) == b"READY=1"
                assert notify.recv(100) == b"WATCHDOG=1"
                assert process.stop() == 0
                assert next(one for one in iter(lambda: notify.recv(100), b"") if one != b"WATCHDOG=1") == b"STOPPING=1"


def test_the_flag_without_sockets_is_an_error(live):
    result = live.run(f"{live.program('sched_exporter')} --web.systemd-socket", check=False)
    check_refusal(result, 1, "passed no sockets", "socket unit")


def test_meson_installs_a_program_that_runs_and_a_hardened_unit(host):
    root = host.tmpdir()
    host.run(f"meson install -C {BUILD} --no-rebuild --destdir {root}")
    files = {path.rpartition("/")[2]: path for path in host.run(f"find {root} -type f").stdout.split()}
    shipped = [*ROOT.glob("dashboards/*.json"), *ROOT.glob("dashboards/rules/*.yml")]
    assert {path.name for path in shipped} < set(files)
    assert host.run(f"cd / && {files['sched_exporter']} --version").stdout.startswith("sched_exporter")

    unit = files["sched_exporter.service"]
    assert f"ExecStart={files['sched_exporter'].removeprefix(root)} " in host.read(unit)
    verdict = host.run(f"systemd-analyze security --offline=true {unit}").stdout
    assert float(re.search(r"Overall exposure level .*: ([\d.]+)", verdict)[1]) <= 2.5
