"""Debian's own builds of three servers, on the host.

Each runs as nobody from a copy of its own, so that a probe on it touches nothing else. Each listens on a Unix socket.
"""

import contextlib
import os
import shutil
import signal
import socket
import struct
from pathlib import Path

from harness.paths import fetched
from harness.process import TIMEOUT
from harness.wait import wait_for

NOBODY = 65534


class Server:
    """`pid` is the process that does the work, and `path` its executable."""

    def __init__(self, host, name, program, socket_name):
        self.host = host
        self.folder = host.tmpdir()
        self.path = f"{self.folder}/{program}"
        self.address = f"{self.folder}/{socket_name}"
        self.pid = None
        shutil.copytree(fetched(name) / "usr", f"{self.folder}/usr", symlinks=True,
                        ignore=shutil.ignore_patterns("bitcode", "doc", "locale", "man"))
        if os.geteuid() == 0:
            os.chown(self.folder, NOBODY, NOBODY)

    def command(self, words):
        libraries = ":".join(map(str, Path(self.folder).glob("usr/lib/*-linux-gnu")))
        user = f"setpriv --reuid={NOBODY} --regid={NOBODY} --clear-groups" if os.geteuid() == 0 else ""
        return f"cd {self.folder} && LC_ALL=C LD_LIBRARY_PATH={libraries} exec {user} {words}"

    def connect(self):
        connection = socket.socket(socket.AF_UNIX)
        connection.settimeout(TIMEOUT)
        try:
            connection.connect(self.address)
        except OSError:
            connection.close()
            raise
        return connection

    def ask(self, request):
        """Sends one request on a new connection, and returns the first line of the answer."""
        with self.connect() as connection, connection.makefile("rb") as answer:
            connection.sendall(request)
            return answer.readline()

    def work(self):
        """Has the server answer one request."""
        raise NotImplementedError

    @contextlib.contextmanager
    def running(self, arguments, stop_signal=signal.SIGTERM):
        def answers():
            assert process.status is None, process.describe()
            with contextlib.suppress(OSError):
                self.work()
                return True

        with self.host.spawn(self.command(f"{self.path} {arguments}")) as process:
            self.pid = process.pid
            try:
                wait_for(answers, TIMEOUT, f"{self.path} to answer")
                yield self
            finally:
                process.signal(stop_signal)
                process.wait()


class Redis(Server):
    def work(self):
        assert self.ask(b"INCR n\r\n").startswith(b":")


class Nginx(Server):
    def work(self):
        assert b" 200 " in self.ask(b"GET / HTTP/1.0\r\n\r\n")


class Backend:
    """One connection to PostgreSQL. `pid` is the process that serves it."""

    def __init__(self, connection):
        self._connection = connection
        self._answers = connection.makefile("rb")
        self.pid = None

    def log_in(self):
        self._put(b"", struct.pack("!I", 3 << 16) + b"user\0postgres\0\0")
        self.finish()

    def send(self, statement):
        """Starts a statement, and does not wait for it."""
        self._put(b"Q", statement.encode() + b"\0")

    def finish(self):
        """Waits until the server is idle. Returns the statement's error, or None."""
        error = None
        while len(header := self._answers.read(5)) == 5:
            kind, size = struct.unpack("!cI", header)
            body = self._answers.read(size - 4)
            if kind == b"K":
                self.pid = int.from_bytes(body[:4], "big")
            elif kind == b"E":
                error = body.replace(b"\0", b" ").decode()
            elif kind == b"Z":
                return error
        raise ConnectionError(f"PostgreSQL closed the connection: {error}")

    def execute(self, statement):
        self.send(statement)
        return self.finish()

    def _put(self, kind, body):
        self._connection.sendall(kind + struct.pack("!I", len(body) + 4) + body)

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self._answers.close()
        self._connection.close()


class PostgreSQL(Server):
    """`pid` is the postmaster. Each backend() has a process of its own."""

    @contextlib.contextmanager
    def backend(self):
        with Backend(self.connect()) as backend:
            backend.log_in()
            yield backend

    def work(self):
        with self.backend() as backend:
            assert backend.execute("SELECT 1") is None


def redis(host):
    server = Redis(host, "redis", "usr/bin/redis-server", "socket")
    return server.running(f"--port 0 --unixsocket {server.address} --save ''")


@contextlib.contextmanager
def nginx(host):
    server = Nginx(host, "nginx", "usr/sbin/nginx", "socket")
    folders = "".join(f"{kind}_temp_path {kind};" for kind in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi"))
    host.write(f"{server.folder}/nginx.conf", f"""
        daemon off; pid pid; events {{}}
        http {{ access_log off; {folders} server {{ listen unix:{server.address}; return 200; }} }}""")
    with server.running(f"-e stderr -p {server.folder} -c nginx.conf"):
        server.pid = int(host.run(f"grep -ls '^PPid:.{server.pid}$' /proc/[0-9]*/status", check=False)
                         .stdout.split("/")[2])
        yield server


def postgresql(host):
    server = PostgreSQL(host, "postgresql", "usr/lib/postgresql/15/bin/postgres", ".s.PGSQL.5432")
    host.run(server.command(f"{Path(server.path).parent}/initdb --no-sync --auth=trust --username=postgres data"))
    # Its children leave the process group. SIGQUIT has it end them at once.
    return server.running(f"-D data -k {server.folder} -c listen_addresses= -c jit=off -c fsync=off", signal.SIGQUIT)
