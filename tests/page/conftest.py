import pytest

from harness.blame import DEEP
from harness.exporter import Exporter
from harness.wait import wait_for
from page import canned
from page.browser import chromium
from page.proxy import Proxy

CLOCK = """
const timers = new Map();
let now = 1.8e12, serial = 0;
Date.now = performance.now = () => now;
window.setTimeout = (run, delay) => (timers.set(++serial, {run, due: now + delay}), serial);
window.clearTimeout = id => timers.delete(id);
window.delays = () => [...timers.values()].map(timer => timer.due - now);
window.advance = ms => {
  now += ms;
  for (const [id, timer] of [...timers]) if (timer.due <= now && timers.delete(id)) timer.run();
};
"""


class Stepped:
    """The page on a clock that only the test moves, so that no test waits for a poll."""

    def __init__(self, browser, proxy):
        self._browser = browser
        self._proxy = proxy

    def open(self, exporter, origin=None):
        self._proxy.exporter = exporter
        self._browser.open((origin or self._proxy.origin) + self._proxy.prefix)
        return self.settled()

    def settled(self):
        wait_for(lambda: 1000 in self._browser.run("return delays()"), what="the poll to end", interval=0.01)
        return self._browser.read()

    def advance(self, seconds):
        self._browser.run("advance(arguments[0])", seconds * 1000)

    def step(self, seconds=1):
        self.advance(seconds)
        return self.settled()


@pytest.fixture(scope="package")
def browser(host):
    with chromium(host) as browser:
        yield browser


@pytest.fixture(scope="package")
def exporter(live):
    with Exporter(live, DEEP, "--web.enable-lifecycle") as exporter:
        yield exporter


@pytest.fixture
def proxy():
    with Proxy() as proxy:
        yield proxy


@pytest.fixture
def stepped(browser, proxy):
    script = browser.devtools("Page.addScriptToEvaluateOnNewDocument", source=f"{{{CLOCK}}}")
    yield Stepped(browser, proxy)
    browser.devtools("Page.removeScriptToEvaluateOnNewDocument", **script)


@pytest.fixture
def show(exporter, proxy, stepped):
    """Opens the page on a canned summary with these fields, and a canned history."""
    def show(origin=None, **fields):
        proxy.canned = {"/summary": canned.summary(**fields), "/history": canned.History()}
        return stepped.open(exporter, origin)

    return show
