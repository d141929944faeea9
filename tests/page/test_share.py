"""Handing a view or a command to someone else."""

import re

import pytest

from harness.wait import wait_for
from page import canned
from page.browser import ENTER, INSECURE_HOST

WINDOW = "2027-01-15 13:29:50 to 13:30:00 UTC+05:30 (10 s)"


@pytest.fixture(autouse=True)
def time_zone(browser):
    browser.devtools("Emulation.setTimezoneOverride", timezoneId="Asia/Kolkata")
    yield
    browser.devtools("Emulation.setTimezoneOverride", timezoneId="")


@pytest.mark.parametrize("name, has_clipboard", [("127.0.0.1", True), (INSECURE_HOST, False)])
def test_commands_and_the_view_are_copied_with_or_without_the_clipboard_api(show, browser, proxy, name, has_clipboard):
    def copied_by(button):
        browser.run("document.querySelector(arguments[0]).focus()", button)
        browser.press(ENTER)
        wait_for(lambda: browser.run("return document.activeElement.textContent") == "Copied", interval=0.01)
        return browser.paste()

    show(f"http://{name}:{proxy.server_port}", notes=["A note."], stalls=[canned.stall(task=canned.task("a\n\x1b[2J"))],
         host=name)
    assert browser.run("return 'clipboard' in navigator") == has_clipboard
    assert copied_by(".commands button") == "\n".join(canned.COMMANDS)
    text = copied_by("#copy")
    assert text.startswith(f"{name}, sched_exporter 1.2.3\n\n"
                           f"db.service is delayed by build.service\n{WINDOW}\nA note.\n")
    assert f"What to do: Raise its CPU weight.\n    {canned.COMMANDS[0]}\n    {canned.COMMANDS[1]}\n" in text
    assert re.search(r"^/db.service +50% +400 ms/s .* neighbor 100% +100% /build.service$", text, re.M)
    assert re.search(r"^2.1 s +13:29:57 +1 +a \[2J /a tid 9 ", text, re.M)


def test_a_saved_view_shows_the_same_without_the_exporter(show, browser, tmp_path):
    page = show(headline="<img src=x> waits")
    browser.devtools("Browser.setDownloadBehavior", behavior="allow", downloadPath=str(tmp_path))
    browser.click("#save")
    file = tmp_path / "sched-node7-20270115T080000Z.html"
    wait_for(lambda: file.exists() and file.stat().st_size, what="the download")

    browser.leave()
    browser.open(file.as_uri())
    saved = browser.read()
    for part in "headline", "findings", "tiles", "cells", "axes", "waits", "stalls", "oncpu":
        assert saved[part] == page[part]
    assert saved["window"] == WINDOW and saved["text"].startswith("node7") and "Live" not in saved["text"]
    assert browser.run("return document.querySelectorAll('script, img, button, a').length") == 0
    assert [url for url in browser.requests() if not url.startswith("data:")] == [file.as_uri()]
