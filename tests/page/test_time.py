"""The page over time: the heatmap, looking back, pauses and failures."""

from harness.exporter import Response
from harness.wait import wait_for
from page import canned
from page.browser import END, ESCAPE, HOME, LEFT, RIGHT
from page.canned import NOW
from page.reading import names, shows_no_figures

PLOT = "#heatmap rect"
# The history's spike is the tenth of 60 columns.
SPIKE = 9.5 / 60


def summary_of_window(seconds, to=None):
    """The headline has the length and the end of the window that was asked for."""
    if to is None:
        return canned.summary()
    return canned.summary(to_unix=round(float(to)), seconds=round(float(seconds)), state="paused",
                          headline=f"{round(float(seconds))} s to {round(float(to)) - NOW}",
                          cgroups=[canned.cgroup("/then", {"neighbor": 1}, {"/cron": 1})])


def pointed(browser, across, row):
    browser.point(PLOT, across, 1 - (row + 0.5) / 22)
    return browser.run("return pointed.textContent").partition(": ")[2]


def polls(browser, stepped):
    browser.requests()
    stepped.advance(2)
    return browser.run("return delays()") or browser.requests()


def test_the_heatmap_opens_filled_and_follows_the_buckets(show, browser, proxy, stepped):
    page = show()
    assert page["cells"] == 61 and "7.8 ms" in page["axes"]
    assert pointed(browser, SPIKE, 15) == "100 waits of 15.6 ms to 31.3 ms"
    assert pointed(browser, 0.99, 7) == "900 waits of 61 µs to 122 µs"
    assert browser.enter("kind", "preempted")["cells"] == 1
    for seconds in 300, 900:
        browser.enter("range", seconds)
        stepped.settled()
        assert pointed(browser, 0.005, 0) == "0 waits of 0 s to 0.954 µs"
        assert pointed(browser, 1 - 50.5 / seconds, 15) == "100 waits of 15.6 ms to 31.3 ms"


def test_a_poll_asks_only_for_new_history_unless_the_exporter_restarted(show, proxy, stepped):
    show()
    history = proxy.canned["/history"]
    history.now += 1
    assert stepped.step()["cells"] == 61 and history.asked == [60, 4]
    history.start, history.now = NOW + 1, NOW + 3
    assert stepped.step()["cells"] == 2


def test_a_click_on_a_spike_shows_who_waited_then_until_back_to_live(show, browser, proxy, stepped):
    show()
    proxy.canned["/summary"] = summary_of_window
    browser.click(PLOT, SPIKE)
    page = browser.until("past")
    assert page["headline"] == "1 s to -50" and "Not live" in page["text"]
    assert page["cgroups"][0][-2:] == ["neighbor 100%", "100% /cron"]
    assert not polls(browser, stepped)

    browser.enter("range", 900)
    wait_for(lambda: pointed(browser, 1 - 50 / 900, 15).startswith("100 waits"), what="the longer history")
    browser.click(PLOT, 1 - 50 / 900)
    browser.until("past", lambda page: page["headline"] == "15 s to -45")
    browser.click("#back")
    assert names(browser.until("live")) == ["/db.service"]


def test_keys_move_through_the_columns(show, browser, proxy):
    show()
    proxy.canned["/summary"] = summary_of_window
    browser.run("heatmap.focus()")
    for key, end in (LEFT, 0), (LEFT, -1), (HOME, -59), (RIGHT, -58), (END, 0):
        browser.press(key)
        assert browser.until("past")["headline"] == f"1 s to {end}"
    browser.press(ESCAPE)
    browser.until("live")


def test_a_column_that_the_exporter_has_forgotten_says_so(show, browser, proxy):
    show()
    proxy.canned["/summary"] = Response(404, {"Content-Type": "text/plain"}, b"The history starts later.\n")
    browser.click(PLOT, SPIKE)
    page = browser.until("unreachable")
    assert "The history starts later." in page["reason"] and "Back to live" in page["text"]


def test_a_hidden_or_frozen_page_does_not_poll_and_loses_no_history(show, browser, proxy, stepped):
    def half_a_minute_passes():
        history.now += 30
        history.spike = history.now - 20
        stepped.advance(30)

    def has_the_spike():
        return stepped.settled()["state"] == "live" and pointed(browser, 39.5 / 60, 15).startswith("100 waits")

    tiles = show()["tiles"]
    history = proxy.canned["/history"]
    browser.call("/window/minimize")
    try:
        assert "Not live" in browser.until("hidden")["text"]
        assert not polls(browser, stepped)
        half_a_minute_passes()
    finally:
        browser.call("/window/rect", width=1200, height=900)
    assert has_the_spike()

    browser.click("#freeze")
    assert not polls(browser, stepped)
    half_a_minute_passes()
    page = browser.read()
    assert page["state"] == "frozen" and "Not live" in page["text"] and page["tiles"] == tiles != []
    proxy.answering.clear()
    browser.click("#freeze")
    assert "Not live" in browser.read()["text"]
    proxy.answering.set()
    assert has_the_spike()
    assert polls(browser, stepped)


def test_no_figures_show_unless_the_exporter_measures(show, proxy, stepped):
    show()
    for state in "paused", "stale", "off", "down":
        proxy.canned["/summary"] = canned.summary(state=state, headline=state, functions=[canned.distribution("f")])
        page = stepped.step()
        assert page["state"] == page["headline"] == state and shows_no_figures(page)
        # Functions have a collector of their own.
        assert bool(page["functions"]) == (state in ("off", "down"))


def test_slow_answers_are_live_and_a_hang_is_not(show, browser, proxy, stepped):
    def poll_that_takes(seconds):
        proxy.answering.clear()
        stepped.advance(1)
        stepped.advance(seconds)
        proxy.answering.set()
        return stepped.settled()

    show()
    proxy.canned["/summary"] = canned.summary(headline="Late")
    page = poll_that_takes(3.2)
    assert (page["state"], page["headline"]) == ("live", "Late")
    page = poll_that_takes(5)
    assert page["reason"].startswith("No answer in 5 s") and "Not live" in page["text"]
    assert browser.run("return getComputedStyle(tiles.parentNode).filter") == "grayscale(1)"
    assert stepped.step()["state"] == "live"


def test_it_says_what_came_in_place_of_an_answer(show, proxy, stepped):
    show()
    for route, answer, words in (
            ("/history", Response(502, {}, b""), "status 502."),
            ("/summary", Response(200, {"Content-Type": "text/html"}, b"<html><title>Sign in</title>"),
             "text/html that is not the exporter's JSON: “Sign in”"),
            ("/summary", {"error": "expired"},
             'application/json that is not the exporter\'s JSON: “{"error": "expired"}”'),
            ("/summary", Response(302, {"Location": "/login"}, b""), "a redirect"),
            ("/summary", Response(503, {"Content-Type": "text/plain"}, b"tick stuck\n"), "status 503: “tick stuck”")):
        proxy.canned[route] = answer
        page = stepped.step()
        assert page["reason"].startswith(f"{route} answered with {words}")
        assert page["headline"] == "No data from the exporter" and "Not live" in page["text"]


def test_selection_focus_and_scroll_outlast_new_figures_and_a_network_cut(show, browser, proxy, stepped):
    def place():
        return browser.run("return [`${getSelection()}`, document.activeElement.href, scrollY]")

    def cut(**query):
        raise ConnectionResetError

    cgroups = canned.many_cgroups(30)
    show(cgroups=cgroups)
    browser.run("cgroups.querySelectorAll('a')[5].focus(); scrollTo(0, 300)")
    before = place()
    assert before[1].endswith("25.service") and before[2] == 300
    for order, first in (cgroups[5:] + cgroups[:5], "/25.service"), (cgroups[::-1], "/1.service"):
        proxy.canned["/summary"] = canned.summary(cgroups=order)
        assert names(stepped.step())[0] == first and place()[:2] == before[:2]

    browser.run("scrollTo(0, 300); getSelection().selectAllChildren(cgroups.querySelector('bdi'))")
    before = place()
    assert before[0] == "/1.service"
    for answer, state in (cut, "unreachable"), (cut, "unreachable"), (canned.summary(), "held"):
        proxy.canned["/summary"] = answer
        page = stepped.step()
        assert page["state"] == state and "Not live" in page["text"] and place() == before
    browser.run("getSelection().removeAllRanges()")
    assert names(stepped.step()) == ["/db.service"]
