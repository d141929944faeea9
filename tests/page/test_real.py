"""The page at /, in a browser, against real exporters."""

import json
import re
import shlex

import pytest

from harness.blame import CAUSE, named
from harness.cgroups import Tree
from harness.exporter import Exporter
from harness.priority import favor
from harness.wait import wait_for
from harness.workload import ready, run_together
from page import canned
from page.browser import END
from page.reading import by_name, seconds, shows_no_figures

CGROUP_HTML, TASK_HTML = '<img src=x onerror="alert(1)">&amp;\\n', "<img src=y>"


def get(exporter, path):
    response = exporter.request(path)
    assert response.status == 200, response
    return json.loads(response.body)


def missing_fields(made, real, path=""):
    if isinstance(made, list):
        return [field for one in made[:1] for other in real[:1] for field in missing_fields(one, other, path)]
    if isinstance(made, dict) and real is not None:
        return [field for key in made for field in (
            missing_fields(made[key], real[key], f"{path}.{key}") if key in real else [f"{path}.{key}"])]
    return []


def step_until(stepped, condition):
    return wait_for(lambda: condition(page := stepped.step()) and page, what="the page to follow", interval=0.1)


def test_a_real_hog_is_named_as_text_and_nothing_leaves_the_origin(live, browser, proxy):
    with Tree(live) as tree, Exporter(live, *tree.as_hierarchy()) as proxy.exporter:
        victim, hog = named(proxy.exporter, *tree.make_top("/api", f"/{CGROUP_HTML}"))
        # A task takes its name from the file that it was started by.
        link = f"{live.tmpdir()}/{TASK_HTML}"
        live.run(shlex.join(["ln", "-s", live.program("workload"), link]))
        command = shlex.join([link, "spin", "--seconds=60", "--cpu=0", "--nice=-10", f"--cgroup={hog.folder}"])
        with victim.workload("spin", seconds=60, cpu=0, nice=-1) as waiter, live.spawn(command) as spinner:
            assert spinner.readline() == "ready"
            favor(spinner.pid, -10)
            waiter.start()
            spinner.send()
            browser.leave()
            browser.open(proxy.origin)
            task = f"{TASK_HTML} {hog.name} tid {spinner.pid}"
            page = browser.until("live", lambda page: any(re.match("/?api .*<img", one) for one in page["findings"])
                                 and any(row[-1].startswith(task) for row in page["stalls"]))
            summary, history = get(proxy.exporter, "/summary"), get(proxy.exporter, "/history")
            # One poll later, the newest column is sure to have the hog.
            browser.until("live", lambda later: later["window"] != page["window"])
            browser.run("heatmap.focus()")
            browser.press(END)
            past = browser.until("past")
        requests, errors = browser.requests(), browser.errors()
        links = dict(browser.run("return [...cgroups.tBodies[0].rows].map(row => "
                                 "[row.dataset.key, row.querySelector('a')?.href])"))
        route = links[hog.name].removeprefix(proxy.origin)
        own = wait_for(lambda: get(proxy.exporter, route)["recent"], what="a wait of the hog")
        assert {stall["task"]["cgroup"] for stall in own} == {hog.name}

    assert "api" in page["headline"] and "What to do: " in page["text"]
    assert any("--filter.cgroup" in note for note in page["notes"])
    assert page["cells"]
    for shown in page, past:
        *_, throttled, p99, causes, culprits = by_name(shown["cgroups"])[victim.name]
        assert throttled == "–" and "neighbor" in causes and f"% {hog.name}" in culprits
        assert seconds(p99) <= seconds(shown["tiles"][2])
    assert past["window"].endswith("(1 s)")
    assert browser.run("return document.images.length") == 0
    assert {url.partition("?")[0] for url in requests if not url.startswith("data:")} == {
        proxy.origin + path for path in ("/", "/summary", "/history")}
    assert errors == []
    assert missing_fields(canned.summary(), summary) + missing_fields(canned.History()(1), history) == []


def test_waiting_and_running_times_agree_with_the_kernel(live, proxy, stepped):
    with Tree(live) as tree, Exporter(live, *tree.as_hierarchy()) as exporter:
        victim, = named(exporter, *tree.make_top("/pool"))
        with ready(*(victim.workload("spin", seconds=0.5, cpu=0, nice=-1) for _ in range(3))) as workloads:
            reports = run_together(workloads)
        ended = get(exporter, "/history")["now_unix"]
        summary = wait_for(lambda: (one := get(exporter, "/summary?seconds=900"))["to_unix"] > ended and one)
        proxy.canned["/summary"] = summary
        _, waiting, running, *_ = by_name(stepped.open(exporter)["cgroups"])[victim.name]
        assert seconds(running) * summary["seconds"] == pytest.approx(victim.cpu_seconds(), rel=0.1)
    waited = sum(report.all_run_delay_seconds for report in reports)
    assert seconds(waiting) * summary["seconds"] == pytest.approx(waited, rel=0.15)


def test_no_figures_show_while_paused(exporter, stepped):
    stepped.open(exporter)
    step_until(stepped, lambda page: page["tiles"])
    exporter.request("/-/pause", "POST")
    try:
        page = stepped.step()
    finally:
        exporter.request("/-/resume", "POST")
    assert page["state"] == "paused" and "paused" in page["headline"] and shows_no_figures(page)
    assert step_until(stepped, lambda page: page["state"] == "live")["tiles"]


def test_a_death_behind_a_prefix_without_cgroups(live, browser, proxy, stepped):
    proxy.prefix = "/nodes/a"
    with Exporter(live, "--cgroup.max=0", "--web.telemetry-path=/sched/v1") as exporter:
        stepped.open(exporter)
        page = step_until(stepped, lambda page: page["state"] == "live" and page["cells"])
    assert "No cgroup is measured." in page["text"] and not page["cgroups"]
    assert browser.run("return metrics.href") == f"{proxy.origin}/nodes/a/sched/v1"
    page = stepped.step()
    assert page["headline"] == "No data from the exporter" and "Not live" in page["text"]


def test_it_says_when_the_collector_is_off(live, stepped):
    with Exporter(live, "--no-collector.sched") as exporter:
        page = stepped.open(exporter)
    assert page["state"] == "off" and "off" in page["headline"] and shows_no_figures(page)


def test_every_cause_that_the_exporter_sends_has_a_color_of_its_own(exporter, browser, show):
    show()
    legend = dict(browser.run("return [...causes.children].map(one => "
                              "[one.textContent.split(':')[0], one.firstChild.style.background])"))
    sent = wait_for(lambda: {one.labels["cause"] for one in exporter.scrape().series(CAUSE)}, what="a cgroup")
    assert set(legend) == sent - {"low_priority"}
    assert len(set(legend.values())) == len(legend)
