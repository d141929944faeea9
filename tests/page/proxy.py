"""A reverse proxy that puts an exporter below a path, wherever the exporter runs."""

import contextlib
import http.server
import json
import threading
import urllib.parse

from harness.exporter import Response


class Handler(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        proxy = self.server
        if not self.path.startswith(proxy.prefix):
            return self.send_error(404)
        path = self.path.removeprefix(proxy.prefix) or "/"
        proxy.answering.wait()
        # The browser then sees the connection close, as when an exporter dies.
        with contextlib.suppress(OSError):
            status, headers, body = proxy.answer(path)
            self.send_response(status)
            for name in {"Content-Type", "Location"}.intersection(headers):
                self.send_header(name, headers[name])
            self.end_headers()
            self.wfile.write(body)

    def log_message(self, *args):
        pass


class Proxy(http.server.ThreadingHTTPServer):
    """Requests hang while `answering` is clear.

    `canned` maps a route to what replaces the exporter's answer: a Response, data for JSON, or a function that makes
    either from the query's parameters.
    """

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.origin = f"http://127.0.0.1:{self.server_port}"
        self.exporter = None
        self.prefix = ""
        self.canned = {}
        self.answering = threading.Event()
        self.answering.set()
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def answer(self, path):
        route, _, query = path.partition("?")
        if (answer := self.canned.get(route)) is None:
            return self.exporter.request(path)
        if callable(answer):
            answer = answer(**dict(urllib.parse.parse_qsl(query)))
        if isinstance(answer, Response):
            return answer
        return Response(200, {"Content-Type": "application/json"}, json.dumps(answer).encode())

    def __exit__(self, *exception):
        self.answering.set()
        self.shutdown()
        self.server_close()
