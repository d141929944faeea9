"""The real binary, running on a machine."""

import contextlib
import http.client
import re
import shlex
from typing import NamedTuple

from harness.metrics import Scrape
from harness.wait import wait_for

__all__ = ["Exporter", "Response", "wait_for"]

# In logfmt or in JSON.
LISTENING = re.compile(r'\bmsg\W+listening\b.*\baddress\W+127\.0\.0\.1:(\d+)')


class Response(NamedTuple):
    status: int
    headers: http.client.HTTPMessage
    body: bytes


class Exporter:
    """Serves on a free port inside a `with` block, and must stop cleanly at its end.

    `wrapper` is a command that runs the exporter, such as "setpriv --reuid nobody". `binary` replaces the built one.
    `port` is for one that takes the place of an earlier exporter.
    """

    def __init__(self, machine, *flags, wrapper="", binary=None, port=0):
        self.machine = machine
        self.process = None
        self.port = None
        words = [binary or machine.program("sched_exporter"), f"--web.listen-address=127.0.0.1:{port}",
                 *map(str, flags)]
        self._command = f"exec {wrapper} {shlex.join(words)}"

    @property
    def pid(self):
        return self.process.pid

    @property
    def log_source(self):
        return self.process

    @property
    def log(self):
        return self.log_source.stderr

    def __enter__(self):
        """Raises EOFError if the exporter exits instead of serving."""
        self.process = self.machine.spawn(self._command)
        try:
            while not (listening := LISTENING.search(self.log_source.readline(stderr=True))):
                pass
        except EOFError:
            self.process.wait()
            raise
        except BaseException:
            self.process.kill()
            raise
        self.port = int(listening[1])
        return self

    def __exit__(self, kind, error, traceback):
        status = self.process.stop()
        if error:
            error.add_note(f"exporter log:\n{self.log}")
        else:
            assert status == 0, f"unclean stop: {self.process.describe()}"

    def connection(self):
        """An open HTTP connection that the caller closes. It does not reconnect, so it can prove keep-alive."""
        connection = http.client.HTTPConnection("127.0.0.1", self.port)
        connection.auto_open = False
        connection.sock = self.machine.connect(self.port)
        return connection

    def request(self, path, method="GET", headers=None, body=None):
        with contextlib.closing(self.connection()) as connection:
            connection.request(method, path, body, headers or {})
            response = connection.getresponse()
            return Response(response.status, response.headers, response.read())

    def scrape(self, path="/metrics"):
        response = self.request(path)
        assert response.status == 200, response
        return Scrape(response.body.decode())

    def kernel_bytes(self):
        """The memory of its maps."""
        text = self.machine.run(f"cat /proc/{self.pid}/fdinfo/*", check=False).stdout
        return sum({i: int(size) for size, i in re.findall(r"memlock:\s+(\d+)\nmap_id:\s+(\d+)", text)}.values())
