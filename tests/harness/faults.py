"""Things that go wrong around an exporter on the host: a mount that hangs, a log that blocks, and stopped processes."""

import contextlib
import glob
import os
import signal

from harness.exporter import Exporter
from harness.wait import wait_for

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


class Mount:
    """A directory, served again at `path` by a FUSE server with no caches."""

    def __init__(self, host, directory, *options):
        self.host, self.directory, self.path = host, directory, host.tmpdir()
        self._options = ",".join(["entry_timeout=0", "attr_timeout=0", "negative_timeout=0", *options])
        self.server = None

    def __enter__(self):
        self.server = self.host.spawn(f"exec bindfs -f -o {self._options} {self.directory} {self.path}")
        wait_for(lambda: os.path.ismount(self.path), what="the mount")
        return self

    def __exit__(self, *exception):
        self.server.kill()
        self.host.run(f"umount -l {self.path}")

    def has_open_file(self, pid):
        with contextlib.suppress(FileNotFoundError):
            for link in glob.glob(f"/proc/{pid}/fd/*"):
                if os.readlink(link).startswith(self.path):
                    flags = int(self.host.read(link.replace("/fd/", "/fdinfo/")).split()[3], 8)
                    if not flags & (os.O_PATH | os.O_DIRECTORY):
                        return True
        return False


@contextlib.contextmanager
def hung(exporter, *mounts):
    """They hang between two of the exporter's readings, because no signal can end a wait that begins within one."""
    def hang():
        with stopped(exporter.machine, exporter.process):
            if any(mount.has_open_file(exporter.pid) for mount in mounts):
                return False
            return [stack.enter_context(stopped(mount.host, mount.server)) for mount in mounts]

    with contextlib.ExitStack() as stack:
        wait_for(hang)
        yield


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


def count_threads(exporter):
    return len(exporter.machine.run(f"ls /proc/{exporter.pid}/task").stdout.split())
