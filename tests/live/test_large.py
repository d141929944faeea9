"""Thousands of cgroups: memory for answers, the health check beside scrapes, and the limit on cgroups."""

import contextlib
import http.client
import os
import re
import select
import socket
import time

import pytest

from harness.blame import names
from harness.faults import stopped, wait_for_tick
from harness.machine import host_can_load_bpf
from harness.metrics import Scrape
from harness.wait import wait_for
from live.node import Node

pytestmark = pytest.mark.skipif(not host_can_load_bpf(), reason="this machine refuses BPF")

GET = b"GET /metrics HTTP/1.1\r\nHost: x\r\n\r\n"
CHART_LIMIT_BYTES = 256 << 20
STALE_SECONDS = 5


def make_containers(node, numbers):
    for number in numbers:
        os.makedirs(f"{node.hierarchy}/system.slice/docker-{number:064x}.scope")


@pytest.fixture(scope="module")
def exporter(host):
    node = Node(host)
    make_containers(node, range(5000))
    with node.exporter("--cgroup.max=6000", "--web.max-requests=16") as running:
        yield running


def ask(stack, exporter, count):
    clients = [stack.enter_context(exporter.machine.connect(exporter.port)) for _ in range(count)]
    for client in clients:
        client.sendall(GET)
    return clients


def peek(client):
    with contextlib.suppress(BlockingIOError):
        return os.read(client.fileno(), 12)


def test_slow_readers_fit_in_the_chart_s_limit_and_get_whole_answers(host, exporter):
    with contextlib.ExitStack() as stack:
        clients = ask(stack, exporter, 16)
        assert all(client.recv(12, socket.MSG_PEEK).endswith(b" 200") for client in clients)
        peak = int(re.search(r"VmHWM:\s+(\d+)", host.read(f"/proc/{exporter.pid}/status"))[1]) << 10
        response = http.client.HTTPResponse(clients[-1])
        response.begin()
        assert len(names(Scrape(response.read().decode()))) > 5000
    assert peak + exporter.kernel_bytes() < CHART_LIMIT_BYTES


def test_the_health_check_overtakes_scrapes_and_too_many_of_those_are_refused(exporter):
    with contextlib.ExitStack() as stack:
        clients = ask(stack, exporter, 24)
        assert exporter.request("/-/healthy").status == 200
        answered = [peek(client) for client in clients]
        assert answered.count(None) > 8
        statuses = [(early or client.recv(12))[-3:] for early, client in zip(answered, clients)]
    assert statuses.count(b"200") >= 16 and b"503" in statuses


@pytest.mark.slow_on("host")
def test_a_request_that_waits_for_the_lock_is_answered_after_the_process_was_stopped(host, exporter):
    """As when a virtual machine is paused. The tick is then old, but nothing is stuck."""
    def stop_while_one_waits():
        with contextlib.ExitStack() as stack:
            scrapes = ask(stack, exporter, 1)
            while not select.select(scrapes, [], [], 0)[0]:
                client = stack.enter_context(host.connect(exporter.port))
                client.sendall(b"GET /stalls HTTP/1.1\r\nHost: x\r\nConnection: close\r\n\r\n")
                if not select.select([client], [], [], 0.005)[0]:
                    with stopped(host, exporter.process):
                        time.sleep(STALE_SECONDS + 0.5)
                    return client.recv(12)
                client.close()

    assert wait_for(stop_while_one_waits).endswith(b" 200")
    wait_for(lambda: exporter.request("/-/healthy").status == 200)


def test_named_cgroups_keep_their_series_when_there_are_too_many_to_track(host):
    node = Node(host)
    services = [f"/{letter}.slice/{letter}.service" for letter in "az"]
    node.make(*services)
    with node.exporter("--cgroup.max=64", "--cgroup.keep=1s") as exporter:
        make_containers(node, range(15200))
        wait_for(lambda: exporter.scrape().value("sched_exporter_dropped_total", reason="cgroup_table_full") > 500)
        # Both are made before either replaces a folder, whose inode number the file system would give out again.
        for service in services:
            os.makedirs(f"{node.root}/restarted{service}")
        for service in services:
            os.rename(f"{node.root}/restarted{service}", node.hierarchy + service)
        for _ in range(4):
            scrape = wait_for_tick(exporter)
    assert scrape.value("sched_exporter_map_entries", map="cgroups") >= 15064
    assert set(services) <= names(scrape)
