"""Headless Chromium, driven by plain WebDriver."""

import base64
import contextlib
import http.client
import json
import os
import re
import shlex

from harness.machine import find_tool
from harness.process import TIMEOUT
from harness.wait import wait_for

FLAGS = ["--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking",
         "--disable-component-update", "--disable-sync", "--disable-dev-shm-usage", "--no-proxy-server",
         "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1", "--window-size=1200,900",
         # Otherwise every navigation starts a new process.
         "--disable-site-isolation-trials", "--disable-back-forward-cache",
         "--disable-features=RenderDocument,ProactivelySwapBrowsingInstance,SpareRendererForSitePerProcess"]

# In one script, so that all of it comes from the same poll. Only what is visible counts.
READ = """
const visible = selector => [...document.querySelectorAll(selector)].filter(node => node.checkVisibility());
const texts = selector => visible(selector).map(node => node.textContent);
const rows = id => visible(`#${id} tbody tr`).map(row => [...row.cells].map(cell => cell.innerText.trim()));
return {state: document.body.dataset.state, text: document.body.innerText, verdict: texts("#verdict")[0],
        because: texts("#because")[0], tiles: texts("#tiles b"), quantiles: rows("quantiles"), victims: rows("victims"),
        stalls: rows("stalls"), axes: texts("#heatmap text"),
        cells: [...document.querySelectorAll("#heatmap title")].map(node => node.textContent)};
"""


class Browser:
    def __init__(self, port):
        self._port = port
        self._path = "/session"

    def call(self, path, method="POST", **body):
        with contextlib.closing(http.client.HTTPConnection("127.0.0.1", self._port, timeout=TIMEOUT)) as connection:
            connection.request(method, self._path + path, json.dumps(body) if method == "POST" else None)
            response = connection.getresponse()
            value = json.load(response)["value"]
        assert response.status == 200, value
        return value

    def begin(self, profile):
        flags = [*FLAGS, f"--user-data-dir={profile}", *(["--no-sandbox"] if os.geteuid() == 0 else [])]
        self._path += "/" + self.call("", capabilities={"alwaysMatch": {
            "goog:chromeOptions": {"binary": find_tool("chromium"), "args": flags},
            "goog:loggingPrefs": {"browser": "SEVERE", "performance": "ALL"}}})["sessionId"]

    def devtools(self, command, **params):
        return self.call("/goog/cdp/execute", cmd=command, params=params)

    def open(self, url):
        self.call("/url", url="about:blank")
        self.requests()
        self.errors()
        self.call("/url", url=url)

    def run(self, script, *args):
        return self.call("/execute/sync", script=script, args=args)

    def read(self):
        return self.run(READ)

    def until(self, state, condition=lambda page: True):
        seen = {}

        def reached():
            seen.update(self.read())
            return seen["state"] == state and condition(seen)

        try:
            wait_for(reached, what=f"the page to be {state}")
        except TimeoutError as error:
            error.add_note(f"{seen['text']}\n{self.errors()}")
            raise
        return seen

    def requests(self):
        """The URLs asked for since the last call."""
        events = (json.loads(entry["message"])["message"] for entry in self.call("/se/log", type="performance"))
        return [event["params"]["request"]["url"] for event in events if event["method"] == "Network.requestWillBeSent"]

    def errors(self):
        """Exceptions, failed requests and breaches of the security policy since the last call."""
        return [entry["message"] for entry in self.call("/se/log", type="browser")]

    def screenshot(self):
        return base64.b64decode(self.devtools("Page.captureScreenshot", captureBeyondViewport=True)["data"])


@contextlib.contextmanager
def chromium(host):
    with host.spawn(shlex.join([find_tool("chromedriver"), "--port=0"])) as driver:
        while not (started := re.search(r"successfully on port (\d+)", driver.readline())):
            pass
        browser = Browser(int(started[1]))
        browser.begin(host.tmpdir())
        try:
            yield browser
        finally:
            browser.call("", "DELETE")
