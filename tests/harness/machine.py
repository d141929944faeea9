"""The machines that tests run commands on. pytest itself always stays on the host."""

import abc
import contextlib
import ctypes
import os
import platform
import shutil
import signal
import socket
import struct
import subprocess
import tempfile
import threading
from pathlib import Path
from typing import NamedTuple

from harness.paths import built_program
from harness.process import TIMEOUT, Process

# Installed on the host, and copied into the guests.
HOST_TOOLS = ("bpftool", "chrt", "prlimit", "setpriv")


class Result(NamedTuple):
    status: int
    stdout: str
    stderr: str


class Machine(abc.ABC):
    """Every method may be called from several threads at once."""

    name: str
    is_guest: bool

    @abc.abstractmethod
    def spawn(self, command):
        """Starts a shell command and returns its Process. What it leaves in the background ends with it."""

    @abc.abstractmethod
    def read_bytes(self, path):
        """Reads a file without starting a process, so that it barely disturbs a measurement."""

    @abc.abstractmethod
    def write(self, path, data):
        """Creates or replaces a file with str or bytes. Raises OSError, as a refused write to /sys does."""

    @abc.abstractmethod
    def connect(self, port):
        """A socket connected to 127.0.0.1:port on this machine."""

    @abc.abstractmethod
    def tmpdir(self):
        """The path of a new folder, which goes when the machine does."""

    @abc.abstractmethod
    def program(self, name):
        """The path on this machine of the exporter, a workload or one of HOST_TOOLS."""

    def read(self, path):
        return self.read_bytes(path).decode(errors="replace")

    def run(self, command, check=True, timeout=TIMEOUT):
        with self.spawn(command) as process:
            process.close_stdin()
            status = process.wait(timeout)
        if check and status != 0:
            raise AssertionError(f"failed on {self.name}: {process.describe()}")
        return Result(status, process.stdout, process.stderr)


class HostProcess(Process):
    def __init__(self, command):
        super().__init__(command)
        # Unlike Debian's dash, bash replaces itself with a simple command.
        self._child = subprocess.Popen(["bash", "-c", command], bufsize=0, start_new_session=True,
                                       stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.PIPE)
        self.pid = self._child.pid
        # Held while reaping, so that no signal goes to a pid that has been given to another process.
        self._reaping = threading.Lock()
        threading.Thread(target=self._watch, daemon=True).start()

    def write(self, data):
        self._child.stdin.write(data)

    def close_stdin(self):
        self._child.stdin.close()

    def signal(self, number):
        with self._reaping:
            if self._child.returncode is None:
                os.kill(self.pid, number)

    def _kill_group(self):
        with self._reaping, contextlib.suppress(ProcessLookupError):
            if self._child.returncode is None:
                os.killpg(self.pid, signal.SIGKILL)

    def _watch(self):
        readers = [threading.Thread(target=self._copy, args=pair, daemon=True)
                   for pair in ((self._child.stdout, self._stdout), (self._child.stderr, self._stderr))]
        for reader in readers:
            reader.start()
        os.waitid(os.P_PID, self.pid, os.WEXITED | os.WNOWAIT)
        self._kill_group()
        with self._reaping:
            status = self._child.wait()
        for reader in readers:
            reader.join()
        self._child.stdin.close()
        self._finish(status)

    @staticmethod
    def _copy(pipe, stream):
        with pipe:
            while data := pipe.read(65536):
                stream.feed(data)
        stream.close()


def find_tool(name):
    """Looks in sbin too, which Debian leaves out of a user's PATH."""
    path = shutil.which(name, path=os.pathsep.join([*os.get_exec_path(), "/usr/sbin", "/sbin"]))
    if not path:
        raise FileNotFoundError(f"the tests need {name}, which is not installed")
    return path


class Host(Machine):
    name = "host"
    is_guest = False

    def __init__(self):
        self._folder = tempfile.TemporaryDirectory(prefix="sched_exporter-")
        # Tests also run programs as nobody.
        os.chmod(self._folder.name, 0o755)

    def close(self):
        self._folder.cleanup()

    def spawn(self, command):
        return HostProcess(command)

    def read_bytes(self, path):
        return Path(path).read_bytes()

    def write(self, path, data):
        Path(path).write_bytes(data.encode() if isinstance(data, str) else data)

    def connect(self, port):
        return socket.create_connection(("127.0.0.1", port), TIMEOUT)

    def tmpdir(self):
        path = tempfile.mkdtemp(dir=self._folder.name)
        os.chmod(path, 0o755)
        return path

    def program(self, name):
        return find_tool(name) if name in HOST_TOOLS else str(built_program(name))


def host_can_load_bpf():
    """Asks the kernel, not the exporter: a broken exporter must fail its tests, not move them."""
    sys_bpf = {"x86_64": 321, "aarch64": 280}.get(platform.machine())
    if sys_bpf is None or not os.path.exists("/sys/kernel/btf/vmlinux"):
        return False
    prog_load, raw_tracepoint = 5, 17
    return_zero = ctypes.create_string_buffer(struct.pack("<QQ", 0xb7, 0x95))
    licence = ctypes.create_string_buffer(b"GPL")
    attr = struct.pack("IIQQ", raw_tracepoint, 2, ctypes.addressof(return_zero), ctypes.addressof(licence))
    fd = ctypes.CDLL(None).syscall(sys_bpf, prog_load, attr, len(attr))
    if fd >= 0:
        os.close(fd)
    return fd >= 0
