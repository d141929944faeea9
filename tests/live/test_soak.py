"""The exporter under a soak: briefly under each sanitizer, and in the slow suite for 10 minutes without one."""

import os

import pytest

from harness.machine import host_can_load_bpf
from harness.soak import soak
from lint.builds import build, sanitized_build

SLOW = bool(os.environ.get("SCHED_EXPORTER_SLOW"))
BUILDS = {"asan": sanitized_build, "tsan": lambda: build("tsan", "clang", "-Db_sanitize=thread", "-Db_lundef=false")}

pytestmark = pytest.mark.skipif(not host_can_load_bpf(), reason="this machine refuses BPF")


@pytest.mark.parametrize("kind", BUILDS if SLOW else ["asan"])
def test_a_sanitizer_finds_nothing(host, kind, monkeypatch):
    directory = BUILDS[kind]()
    monkeypatch.setattr(host, "program", lambda name: f"{directory}/{name}")
    assert len(soak(host, seconds=30, interval=1) if SLOW else soak(host, seconds=4, interval=0.2)) == 10


if SLOW:
    def test_memory_and_descriptors_do_not_grow(long_soak):
        samples = long_soak.result()
        assert len(samples) == 10
        for name, slack in (("process_resident_memory_bytes", 1 << 20), ("process_open_fds", 4)):
            values = [sample.value(name) for sample in samples]
            print(name, values)
            assert min(values[-3:]) <= min(values[1:4]) + slack
