"""Profiles, and a program to take them of."""

import contextlib
import re

from harness.programs import install
from harness.wait import wait_for

FRAME_POINTERS = ("-O0", "-fno-omit-frame-pointer", "-mno-omit-leaf-frame-pointer")
OFFCPU, SWITCHES = "/debug/pprof/offcpu", "/debug/pprof/switches"


class Folded:
    """`stacks` maps each tuple of frames, the task's name first, to its value."""

    def __init__(self, exporter, path, **parameters):
        query = "&".join(f"{key}={value}" for key, value in parameters.items())
        response = exporter.request(f"{path}?format=folded&{query}")
        assert response.status == 200, response
        self.text = response.body.decode()
        lines = [line.rpartition(" ") for line in self.text.splitlines()]
        self.stacks = {tuple(frames.split(";")): int(value) for frames, _, value in lines}
        assert len(self.stacks) == len(lines), "a stack is listed twice"
        assert not re.search(r"ffff[0-9a-f]{12}", self.text), "a kernel address is served"

    def total(self, *frames):
        return sum(value for stack, value in self.stacks.items() if set(frames) <= set(stack))

    def whole(self, *frames):
        """The total of the stacks that have these frames in a row, and are not cut."""
        chain = ";".join(frames)
        return sum(value for stack, value in self.stacks.items()
                   if f";{chain};" in f";{';'.join(stack)};" and "[truncated]" not in stack)


# For each thread of blocks.c, frames that its stacks have in a row. libc's frames between them may have no names.
CHAINS = {
    "twins": [("twins", "first_caller", "nap"), ("twins", "second_caller", "nap")],
    "signal": [("[signal]", "handler", "nap"), ("signals", "interrupted")],
    "aligned": [("aligned", "realign", "nap")],
    "vfork": [("forks", "spawn")],
    "jit": [("jit", "compiled code", "nap")],
}


@contextlib.contextmanager
def blocks(machine, cgroup, *threads, flags=()):
    """blocks.c, optimized and without frame pointers, once its threads have started."""
    path = install(machine, "blocks.c", "-O2", "-fomit-frame-pointer", "-pthread", *flags)
    with machine.spawn(f"echo $$ >{cgroup.folder}/cgroup.procs && exec {path} {' '.join(threads)}") as process:
        try:
            assert process.readline() == "ready", process.describe()
            yield process
        finally:
            machine.run(f"rm -f /tmp/perf-{process.pid}.map")


def check_chains(profile):
    for thread, chains in CHAINS.items():
        shares = [profile.whole(*chain) / profile.total(thread) for chain in chains]
        assert min(shares) > (0.3 if thread == "twins" else 0.9), f"{thread} {shares}:\n{profile.text}"


def install_naps(machine, *flags):
    return install(machine, "naps.c", *FRAME_POINTERS, *flags)


@contextlib.contextmanager
def naps(machine, command, how="naps"):
    with machine.spawn(f"exec {command}") as process:
        process.send(how)
        yield process


def wait_for_profile(exporter):
    wait_for(lambda: exporter.machine.run(f"cat /proc/{exporter.pid}/fdinfo/*", check=False).stdout.count(
        "tp_name:\tsched_switch") == 2, what="the profile to attach")
