"""Things that go wrong around an exporter on the host: a mount that hangs, a log that blocks, and stopped processes."""

import contextlib
import os
import signal

from harness.exporter import Exporter
from harness.wait import wait_for

SERVER = os.path.join(os.path.dirname(__file__), "output_server.py")
STUCK = "sched_exporter_source_stuck"
TICK_AGE = "sched_exporter_tick_age_seconds"


def is_stopped(machine, pid):
    states = machine.run(f"cat /proc/{pid}/task/*/stat", check=False).stdout.splitlines()
    return all(line.rpartition(")")[2].split()[0] == "T" for line in states)


@contextlib.contextmanager
def stopped(machine, process):
    process.signal(signal.SIGSTOP)
    try:
        wait_for(lambda: is_stopped(machine, process.pid), what="the process to stop")
        yield
    finally:
        process.signal(signal.SIGCONT)


class FuseServer:
    """Runs a command that takes the mount point, `path`, as its last argument."""

    def __init__(self, host, command):
        self.host, self.path, self._command = host, host.tmpdir(), command
        self.server = None

    def __enter__(self):
        self.server = self.host.spawn(f"exec {self._command} {self.path}")
        wait_for(lambda: os.path.ismount(self.path), what="the mount")
        return self

    def __exit__(self, *exception):
        self.server.kill()
        self.host.run(f"umount -l {self.path}")


class Mount(FuseServer):
    """A directory, served again with no caches."""

    def __init__(self, host, directory, *options):
        options = ",".join(["entry_timeout=0", "attr_timeout=0", "negative_timeout=0", *options])
        super().__init__(host, f"bindfs -f -o {options} {directory}")


class Relay(Mount):
    """A mount whose server gets its files from another, as sshfs does. That one is stopped to make it hang.

    A lookup, read or write has then been taken, and no signal ends the wait for its answer.
    """

    def __init__(self, host, directory, *options):
        self.backend = Mount(host, directory, *options)
        super().__init__(host, self.backend.path, *options)

    def __enter__(self):
        self.backend.__enter__()
        return super().__enter__()

    def __exit__(self, *exception):
        self.backend.__exit__()
        super().__exit__()

    def holds_a_request(self):
        """Whether the server's one thread sleeps in a system call other than its wait for the next request."""
        # The file holds the call's number, six arguments and two addresses. It is shorter outside a sleeping call.
        call = self.host.read(f"/proc/{self.server.pid}/syscall").split()
        if len(call) < 9:
            return False
        first_argument = f"/proc/{self.server.pid}/fd/{int(call[1], 16)}"
        return self.host.run(f"readlink {first_argument}", check=False).stdout != "/dev/fuse\n"


@contextlib.contextmanager
def hung(*relays):
    with contextlib.ExitStack() as stack:
        for relay in relays:
            stack.enter_context(stopped(relay.host, relay.backend.server))
        yield


class OutputFile(FuseServer):
    """One file, at `file`. While it hangs, its server takes every request and holds it, even one to close it."""

    def __init__(self, host):
        self._state = host.tmpdir()
        super().__init__(host, f"/usr/bin/python3 {SERVER} {self._state}")
        self.file = f"{self.path}/file"

    def read(self):
        return self.host.read(f"{self._state}/written")

    def holds_a_request(self):
        return os.path.exists(f"{self._state}/holding")

    @contextlib.contextmanager
    def _failing(self, how):
        self.host.write(f"{self._state}/{how}", "")
        try:
            yield
        finally:
            os.unlink(f"{self._state}/{how}")

    def hung(self):
        return self._failing("hang")

    def full(self):
        return self._failing("full")


class PipedExporter(Exporter):
    """Its log goes through a pipe that can be blocked."""

    def __init__(self, host, *flags, **options):
        super().__init__(host, *flags, **options)
        self._pipe = f"{host.tmpdir()}/log"
        os.mkfifo(self._pipe)
        self._command += f" 2>{self._pipe}"
        self._relay = None

    @property
    def log_source(self):
        return self._relay

    def __enter__(self):
        self._relay = self.machine.spawn(f"exec cat {self._pipe} >&2")
        return super().__enter__()

    def __exit__(self, *exception):
        with self._relay:
            super().__exit__(*exception)

    @contextlib.contextmanager
    def log_blocked(self):
        with stopped(self.machine, self._relay):
            filler = os.open(self._pipe, os.O_WRONLY | os.O_NONBLOCK)
            with contextlib.suppress(BlockingIOError):
                while True:
                    os.write(filler, b"\n" * 4096)
            os.close(filler)
            yield


def wait_for_tick(exporter, path="/metrics"):
    """Returns a scrape from after the next tick."""
    def has_ticked():
        ages.append((scrape := exporter.scrape(path)).value(TICK_AGE))
        return len(ages) > 1 and ages[-1] < ages[-2] and scrape

    ages = []
    return wait_for(has_ticked, what="a tick", interval=0.2)


def children(machine, pid):
    return machine.run(f"cat /proc/{pid}/task/*/children", check=False).stdout.split()
