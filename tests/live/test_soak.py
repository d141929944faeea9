"""The fault soak: for 30 s under ASan, and in the slow suite for 20 minutes, as built, under ASan and in a guest."""

import os

import pytest

from harness.machine import host_can_load_bpf
from harness.soak import soak
from lint.builds import host_running, sanitized_build, thread_sanitized_build

SLOW = bool(os.environ.get("SCHED_EXPORTER_SLOW"))
BUILDS = {"asan": sanitized_build, "tsan": thread_sanitized_build}

pytestmark = pytest.mark.skipif(not host_can_load_bpf(), reason="this machine refuses BPF")


@pytest.mark.parametrize("kind", BUILDS if SLOW else ["asan"])
def test_a_sanitizer_finds_nothing(kind):
    with host_running(BUILDS[kind]()) as host:
        assert len(soak(host, seconds=30)) >= 8


if SLOW:
    @pytest.mark.parametrize("kind", ["plain", "asan", "guest"])
    def test_memory_and_descriptors_level_off(long_soaks, kind):
        """Ended names are kept for 10 minutes, so memory grows for that long. ASan's own grows for longer."""
        samples = long_soaks[kind].result()
        sixth = len(samples) // 6
        limits = {"process_open_fds": 4} | ({} if kind == "asan" else {"process_resident_memory_bytes": 1 << 20})
        for name, slack in limits.items():
            values = [sample.value(name) for sample in samples]
            print(kind, name, values[::sixth])
            assert min(values[-sixth:]) <= min(values[-3 * sixth:-2 * sixth]) + slack
