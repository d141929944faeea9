"""The kernel flags every wait in io_uring with a request pending as one for I/O."""

import pytest

from harness.exporter import Exporter
from harness.procfs import task_state
from harness.programs import install
from harness.wait import wait_for


def test_an_idle_loop_is_asleep_and_not_blocked_on_io(live):
    with live.spawn(f"exec {install(live, 'ring.c')}") as loop, Exporter(live, f"--filter.pid={loop.pid}") as exporter:
        if loop.status == 77:
            pytest.skip("this kernel refuses io_uring")
        for _ in range(20):
            wait_for(lambda: task_state(live, loop.pid) == "S", interval=0.001)
            loop.send()
            loop.readline()
        scrape = exporter.scrape()
    asleep, blocked = (scrape.value("sched_offcpu_seconds_count", state=state) for state in ("sleep", "iowait"))
    assert asleep >= 10 and blocked == 0
