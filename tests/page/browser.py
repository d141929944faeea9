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

# Browsers trust plain HTTP from a loopback address, but not from a name that leads there.
INSECURE_HOST = "node7.test"
LEFT, RIGHT, HOME, END, ESCAPE, ENTER = "\ue012", "\ue014", "\ue011", "\ue010", "\ue00c", "\ue007"

FLAGS = ["--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking",
         "--disable-component-update", "--disable-sync", "--disable-dev-shm-usage", "--no-proxy-server",
         f"--host-resolver-rules=MAP {INSECURE_HOST} 127.0.0.1, MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
         "--window-size=1200,900",
         # Otherwise every navigation starts a new process.
         "--disable-site-isolation-trials", "--disable-back-forward-cache",
         "--disable-features=RenderDocument,ProactivelySwapBrowsingInstance,SpareRendererForSitePerProcess"]

# In one script, so that all of it comes from the same poll. Only what is visible counts.
READ = """
const visible = selector => [...document.querySelectorAll(selector)].filter(node => node.checkVisibility());
const texts = selector => visible(selector).map(node => node.textContent);
const rows = id => visible(`#${id} tbody tr`).map(row => [...row.cells].map(cell => cell.innerText.trim()));
const tables = ["waits", "cgroups", "stalls", "oncpu", "offcpu", "softirqs", "functions", "hits"];
return {state: document.body.dataset.state, text: document.body.innerText, headline: texts("#headline")[0],
        window: texts("#window")[0], reason: texts("#reason")[0], notes: texts("#notes li"),
        findings: texts(".finding > :first-child"), tiles: texts("#tiles b"), axes: texts("#heatmap text"),
        cells: visible(".cells").map(path => path.getAttribute("d")).join("").split("z").length - 1,
        ...Object.fromEntries(tables.map(id => [id, rows(id)]))};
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
        self.call("/url", url=url)

    def leave(self):
        """Closes the page, and forgets its requests and errors."""
        self.open("about:blank")
        self.requests()
        self.errors()

    def run(self, script, *args):
        return self.call("/execute/sync", script=script, args=args)

    def read(self):
        return self.run(READ)

    def point(self, selector, across=0.5, down=0.5, clicks=0):
        """Moves the mouse to that share of an element's width and height."""
        x, y = self.run("""const node = document.querySelector(arguments[0]);
            node.scrollIntoView({block: "nearest"});
            const box = node.getBoundingClientRect();
            return [box.x + box.width * arguments[1], box.y + box.height * arguments[2]]""", selector, across, down)
        if not clicks:
            self.devtools("Input.dispatchMouseEvent", type="mouseMoved", x=x, y=y)
        for kind in ("mousePressed", "mouseReleased") if clicks else ():
            self.devtools("Input.dispatchMouseEvent", type=kind, x=x, y=y, button="left", clickCount=clicks)

    def click(self, selector, across=0.5):
        self.point(selector, across, clicks=1)

    def press(self, key):
        self.call("/actions", actions=[{"type": "key", "id": "keyboard", "actions": [
            {"type": "keyDown", "value": key}, {"type": "keyUp", "value": key}]}])

    def enter(self, name, value):
        """Sets the input or select with this id."""
        self.run("""const node = document.getElementById(arguments[0]);
            node.value = arguments[1];
            for (const kind of ["input", "change"]) node.dispatchEvent(new Event(kind))""", name, value)
        return self.read()

    def paste(self):
        self.run("document.onpaste = event => window.pasted = event.clipboardData.getData('text')")
        self.devtools("Input.dispatchKeyEvent", type="keyDown", commands=["paste"])
        return self.run("return window.pasted")

    def until(self, state, condition=lambda page: True):
        seen = {}

        def reached():
            seen.update(self.read())
            return seen["state"] == state and condition(seen)

        try:
            wait_for(reached, what=f"the page to be {state}", interval=0.02)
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
