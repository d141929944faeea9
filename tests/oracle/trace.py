"""Records a guest's scheduler events, and reads the records of recorder.bpf.c."""

import contextlib
import enum
import functools
import os
import struct
from typing import NamedTuple

from harness.paths import BUILD

HEADER = struct.Struct("<QHHi")
TASK = struct.Struct("<QQIHBb15sb")
GROUP = struct.Struct("<Q")
ROOT_CGROUP_ID = 1

Kind = enum.IntEnum("Kind", "SWITCH WAKING WAKEUP MIGRATE SOFTIRQ HARDIRQ THROTTLE TIMER", start=0)
TASKS_IN = {Kind.SWITCH: 2, Kind.WAKING: 1, Kind.WAKEUP: 1, Kind.MIGRATE: 1}


class LostEvents(Exception):
    """The trace is not whole, so nothing exact follows from it."""


class Task(NamedTuple):
    """A task as it was at one event."""

    tid: int
    cgroup: str = "/"
    cpu: int = 0
    group: int = 0  # the scheduler's task group, which is what a quota throttles
    policy: int = os.SCHED_OTHER
    nice: int = 0
    kthread: str = ""
    is_throttled: bool | None = None  # None on a kernel that throttles whole groups


class Event(NamedTuple):
    """
    | kind             | value                              | subjects          |
    | SWITCH           | 1 for a preemption in the kernel   | previous and next |
    | WAKING, WAKEUP   |                                    | the task          |
    | MIGRATE          | the new CPU                        | the task          |
    | SOFTIRQ, HARDIRQ | 1 at the entry, -1 at the exit     |                   |
    | TIMER            | the same, for x86's local timer    |                   |
    | THROTTLE         | 1 at the start, -1 at the end      | the group         |
    """

    time_ns: int
    kind: Kind
    cpu: int
    value: int = 0
    subjects: tuple = ()


def parse(data, cgroups):
    """The events in the order of their times. `cgroups` maps ids to names."""
    names = {ROOT_CGROUP_ID: "/", **cgroups}

    @functools.cache
    def task(record):
        cgroup_id, group, tid, cpu, policy, nice, kthread, is_throttled = TASK.unpack(record)
        return Task(tid, names.get(cgroup_id, f"cgroup {cgroup_id}"), cpu, group, policy, nice,
                    kthread.partition(b"\0")[0].decode(), None if is_throttled < 0 else bool(is_throttled))

    events, at = [], 0
    while at < len(data):
        time_ns, kind, cpu, value = HEADER.unpack_from(data, at)
        at += HEADER.size
        subjects = ()
        if kind == Kind.THROTTLE:
            subjects = GROUP.unpack_from(data, at)
            at += GROUP.size
        for _ in range(TASKS_IN.get(kind, 0)):
            subjects += (task(data[at:at + TASK.size]),)
            at += TASK.size
        events.append(Event(time_ns, Kind(kind), cpu, value, subjects))
    return sorted(events, key=lambda event: event.time_ns)


def install(guest, name):
    """Copies a file that was built from this directory into the guest, and returns its path there."""
    path = f"/tmp/oracle-{name}"
    guest.write(path, (BUILD / "tests/oracle" / name).read_bytes())
    guest.run(f"chmod 755 {path}")
    return path


class Recorder:
    """Attached inside a `with` block, where it can make any number of recordings."""

    FILE = "/tmp/oracle-trace"

    def __init__(self, guest):
        self._guest = guest
        self._process = None

    def __enter__(self):
        program, bpf = (install(self._guest, name) for name in ("recorder", "recorder.o"))
        self._process = self._guest.spawn(f"exec {program} {bpf} {self.FILE}")
        assert self._process.readline() == "ready"
        return self

    def __exit__(self, *exception):
        self._process.kill()

    @contextlib.contextmanager
    def recording(self, cgroups):
        """Yields a list that holds the events once the block has ended."""
        events = []
        self._process.send()
        assert self._process.readline() == "recording"
        try:
            yield events
        finally:
            self._process.send()
            lost = int(self._process.readline().removeprefix("lost "))
        if lost:
            raise LostEvents(f"{lost} events did not fit in the ring buffer")
        events += parse(self._guest.read_bytes(self.FILE), cgroups)
