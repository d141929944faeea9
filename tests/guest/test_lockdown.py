"""Kernel lockdown, which can be raised but not lowered until the next boot."""

import pytest

from harness.exporter import Exporter
from harness.workload import measure
from live.startup import check_refusal, run_exporter


@pytest.mark.spoils_guest
def test_under_confidentiality_it_names_the_flag_with_which_it_works(guest):
    guest.write("/sys/kernel/security/lockdown", "confidentiality")
    assert "[confidentiality]" in guest.read("/sys/kernel/security/lockdown")

    # Asked for by name, it may not quietly stay down.
    check_refusal(run_exporter(guest, "--collector.sched"), 1, "lockdown", "--cgroup.max=0")
    with Exporter(guest, "--collector.sched", "--cgroup.max=0") as exporter:
        growth, child = measure(exporter, "block", state="stopped", count=5, seconds=0.002)
    # Lockdown can also make kernel reads fail one by one, which would show as wrong labels.
    assert growth.value("sched_offcpu_seconds_count", state="stopped") == 5
    assert growth.value("sched_offcpu_seconds_sum", state="stopped") >= child.held_seconds
