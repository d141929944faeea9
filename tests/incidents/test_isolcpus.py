"""The one cure that needs a guest of its own. See test_cures.py."""

import pytest

from incidents.clinic import Clinic, cure, first_finding
from incidents.node import Node


@pytest.mark.slow_on("host")
def test_nothing_balances_two_threads_between_isolated_cpus(boot, tmp_path):
    api, guest = "/system.slice/isolated.service", boot("6.1", cpus=3, kernel_args=["isolcpus=1,2"])
    with Clinic(guest, tmp_path) as clinic, Node(guest, clinic.open().rootfs) as node:
        node.controller("cpuset")
        node.cgroup(api).set("cpuset.cpus", "1-2")
        victim = node.service(api, count=2, busy=0.002)
        node.paste([f"taskset -a -c -p 1-2 {victim.workload.pid}"])
        summary, before = clinic.diagnose(node, victim)
        finding = first_finding(summary, api, "placement", "spread_threads", [api], mentions=["isolcpus"])
        cure(node, finding, victim, before)
