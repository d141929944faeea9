import re

import pytest

from incidents.clinic import Clinic
from incidents.node import Node
from incidents.stage import Services, cpu_1_set_aside, module, pids_of, settings, start_exporter


@pytest.fixture(scope="module")
def tree(guest):
    with cpu_1_set_aside(guest), Services(guest) as made:
        made.enable_cpu_controller()
        yield made


@pytest.fixture(scope="module")
def exporter(guest, tree):
    """One exporter on CPU 0 for a whole file, since a start is slow under emulation."""
    with start_exporter(guest) as running:
        yield running


@pytest.fixture(scope="module")
def clinic(guest, tmp_path_factory):
    with Clinic(guest, tmp_path_factory.mktemp("rules")) as opened:
        yield opened.open()


@pytest.fixture
def node(clinic):
    with Node(clinic.guest, clinic.rootfs) as made:
        made.controller("cpu")
        yield made


@pytest.fixture
def flat_node(clinic):
    """Has no cpu controller, so threads compete one by one and not as cgroups."""
    with Node(clinic.guest, clinic.rootfs) as made:
        assert "cpu" not in made.controllers(), "an earlier test left the cpu controller on"
        yield made


@pytest.fixture(scope="module")
def disk(guest):
    """A device that reads as fast as the CPU can, and ends each request in a softirq."""
    with module(guest, "null_blk", "poll_queues=0"):
        yield "/dev/nullb0"


@pytest.fixture
def kswapd(guest):
    """Its pid. It is on CPU 1, and has to reclaim once the page cache has grown a little."""
    [pid] = pids_of(guest, r"kswapd0\)")
    free_kib = int(re.search(r"MemFree: +(\d+)", guest.read("/proc/meminfo"))[1])
    guest.run(f"taskset -p 2 {pid}")
    # It wakes at 1.25 times the minimum, and gives up for good if it cannot free 1.5 times that.
    with settings(guest, {"/proc/sys/vm/min_free_kbytes": int((free_kib - 32 * 1024) / 1.5)}):
        yield pid
    guest.run(f"taskset -p ff {pid}")
