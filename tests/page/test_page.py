"""The page at /, in a browser: against real exporters, and against canned scrapes where figures must be exact."""

import json
import re
import shlex

import pytest

from harness.blame import CAUSE, CULPRIT, DEEP, ONCPU, THROTTLED, named
from harness.cgroups import Tree
from harness.exporter import Exporter
from harness.wait import wait_for
from harness.workload import ready, run_together

WAIT = "sched_runqueue_wait_seconds"
KERNEL, INTERRUPTED = "sched_cgroup_wait_kernel_seconds_total", "sched_cgroup_interrupted_seconds_total"
CGROUP_HTML, TASK_HTML = '<img src=x onerror="alert(1)">&amp;\\n', "<img src=y>"


@pytest.fixture(scope="module")
def exporter(live):
    with Exporter(live, DEEP, "--web.enable-lifecycle") as exporter:
        yield exporter


def seconds(text):
    number, unit = text.splitlines()[0].removesuffix("/s").split()
    return float(number.replace(",", "")) * {"µs": 1e-6, "ms": 1e-3, "s": 1}[unit]


def window_seconds(page):
    """A wait counts whole when it ends, and a busy browser times a scrape late. Both skew a short window's rates."""
    return int(re.search(r"Last (\d+) s", page["text"])[1])


def by_name(rows):
    return {row[0]: row[1:] for row in rows}


def shows_no_figures(page):
    return "Not live" in page["text"] and not any(page[part] for part in ("tiles", "quantiles", "victims", "stalls"))


def search(browser, text):
    browser.run("search.value = arguments[0]; search.dispatchEvent(new Event('input'))", text)
    return browser.read()


def test_a_real_hog_is_named_as_text_and_nothing_leaves_the_origin(live, browser, proxy):
    with Tree(live) as tree, Exporter(live, DEEP, f"--filter.cgroup={tree.name}") as proxy.exporter:
        victim, hog = named(proxy.exporter, *tree.make_all("api", CGROUP_HTML))
        # A task takes its name from the file that it was started by.
        link = f"{live.tmpdir()}/{TASK_HTML}"
        live.run(shlex.join(["ln", "-s", live.program("workload"), link]))
        command = shlex.join([link, "spin", "--seconds=60", "--cpu=0", "--nice=-10", f"--cgroup={hog.folder}"])
        with victim.workload("spin", seconds=60, cpu=0) as waiter, live.spawn(command) as spinner:
            assert spinner.readline() == "ready"
            waiter.start()
            spinner.send()
            browser.open(proxy.origin)
            task = f"{TASK_HTML} {hog.name} tid {spinner.pid}, nice -10"
            page = browser.until("live", lambda page: any(hog.name in row[-1] for row in page["victims"])
                                 and any(task in row for row in page["stalls"]) and window_seconds(page) >= 4)
        requests, errors = browser.requests(), browser.errors()
        links = dict(browser.run("return [...victims.querySelectorAll('a')].map(a => [a.textContent, a.href])"))
        route = links[hog.name].removeprefix(proxy.origin)
        own = wait_for(lambda: json.loads(proxy.exporter.request(route).body)["recent"], what="a wait of the hog")
        assert {stall["task"]["cgroup"] for stall in own} == {hog.name}

    _, waiting, _, throttled, causes, culprits = by_name(page["victims"])[victim.name]
    # Half of the time where autogroups even out the nice values, and nearly all of it elsewhere.
    assert 0.3 < seconds(waiting) < 1.3 and throttled == "–"
    # A busy hypervisor can take more than the hog does.
    assert re.match(r"(steal \d+%, )?neighbor", causes)
    assert f"% {hog.name}" in culprits
    assert page["cells"]
    assert browser.run("return document.images.length") == 0
    assert {url for url in requests if not url.startswith("data:")} == {
        proxy.origin + path for path in ("/", "/metrics?collect[]=sched", "/stalls")}
    assert errors == []


def test_waiting_and_running_times_agree_with_the_kernel(live, exporter, browser, stepped):
    with Tree(live) as tree:
        victim, = named(exporter, tree.make("pool"))
        with ready(*(victim.workload("spin", seconds=0.5, cpu=0) for _ in range(3))) as workloads:
            stepped.open(exporter)
            used = victim.cpu_seconds()
            reports = run_together(workloads)
        stepped.step(2)
        (_, running, waiting, *_), = search(browser, victim.name)["victims"]
        assert 2 * seconds(running) == pytest.approx(victim.cpu_seconds() - used, rel=0.1)
        assert 2 * seconds(waiting) == pytest.approx(sum(report.run_delay_seconds for report in reports), rel=0.15)


def test_the_policy_forbids_markup_from_strings_and_other_origins(exporter, browser, proxy, stepped):
    stepped.open(exporter)
    assert browser.run("try { document.body.innerHTML = '<b>' } catch (error) { return error.name }") == "TypeError"
    elsewhere = proxy.origin.replace("127.0.0.1", "localhost")
    assert browser.run("""return new Promise(resolve => {
        document.onsecuritypolicyviolation = event => event.blockedURI.startsWith(arguments[0]) &&
            resolve(event.effectiveDirective);
        fetch(arguments[0]).catch(() => {});
    })""", elsewhere) == "connect-src"


def test_no_figures_show_at_first_or_when_paused_hung_or_after_a_gap(exporter, proxy, stepped):
    def recovers():
        first, second = stepped.step(), stepped.step()
        return first["state"] == "starting" and shows_no_figures(first) and second["tiles"]

    page = stepped.open(exporter)
    assert page["verdict"] == "Measuring…" and shows_no_figures(page)
    assert stepped.step()["tiles"]

    exporter.request("/-/pause", "POST")
    page = stepped.step()
    exporter.request("/-/resume", "POST")
    assert page["verdict"] == "Measuring is paused" and shows_no_figures(page)
    assert recovers()

    proxy.answering.clear()
    stepped.advance(1)
    page = stepped.step(3)
    proxy.answering.set()
    assert page["because"].startswith("No answer in 3 s") and shows_no_figures(page)
    assert recovers()

    page = stepped.step(3600)
    assert shows_no_figures(page) and not page["cells"]


def test_a_restart_and_a_death_behind_a_prefix_without_cgroups(live, browser, proxy, stepped):
    flags = "--cgroup.max=0", "--web.telemetry-path=/sched/v1"
    proxy.prefix = "/nodes/a"
    with Exporter(live, *flags) as first:
        stepped.open(first)
        page = stepped.step()
    assert "--cgroup.max is 0" in page["text"] and page["cells"] and not page["victims"]
    assert browser.run("return metrics.href") == f"{proxy.origin}/nodes/a/sched/v1"

    with Exporter(live, *flags) as proxy.exporter:
        page = stepped.step()
        assert page["verdict"] == "The exporter restarted" and shows_no_figures(page)
        assert stepped.step()["tiles"]
    page = stepped.step()
    assert page["verdict"] == "No data from the exporter" and shows_no_figures(page)


def test_it_says_when_the_collector_is_off(live, stepped):
    with Exporter(live, "--no-collector.sched") as exporter:
        page = stepped.open(exporter)
    assert page["verdict"] == "The sched collector is off" and shows_no_figures(page)


def test_a_hidden_or_frozen_page_does_not_poll(exporter, browser, stepped):
    def polls():
        browser.requests()
        stepped.advance(2)
        return browser.run("return delays()") or browser.requests()

    stepped.open(exporter)
    browser.call("/window/minimize")
    try:
        assert shows_no_figures(browser.until("hidden"))
        assert not polls()
    finally:
        browser.call("/window/rect", width=1200, height=900)
    stepped.settled()
    tiles = stepped.step()["tiles"]

    browser.run("freeze.click()")
    assert not polls()
    page = browser.read()
    assert "Not live: frozen" in page["text"] and page["tiles"] == tiles != []
    browser.run("freeze.click()")
    stepped.settled()
    assert polls()


def waits(lengths, kind="wakeup", priority="normal"):
    labels = f'kind="{kind}",priority="{priority}"'
    return {f"{WAIT}_count{{{labels}}}": len(lengths), f"{WAIT}_sum{{{labels}}}": sum(lengths),
            **{f'{WAIT}_bucket{{{labels},le="{2.0 ** power}"}}': sum(one <= 2 ** power for one in lengths)
               for power in range(-20, 6)}}


@pytest.fixture
def after(exporter, proxy, stepped):
    """The page after one second in which counters grew by this much, from a start that is not zero."""
    def show(growth, oldest=0, ongoing=()):
        def scrape(times):
            values = {'sched_exporter_collector_success{collector="sched"}': 1,
                      'sched_cpu_runqueue_wait_seconds_total{cpu="0"}': 0,
                      'sched_cgroup_info{cgroup="/"}': 1,
                      "sched_runqueue_oldest_wait_seconds": oldest,
                      **{key: 1000 + times * value for key, value in growth.items()}}
            return "".join(f"{key} {value}\n" for key, value in values.items())

        proxy.canned = {"/metrics": scrape(0), "/stalls": json.dumps({"ongoing": ongoing, "recent": []})}
        stepped.open(exporter)
        proxy.canned["/metrics"] = scrape(1)
        return stepped.step()

    return show


def test_quantiles_and_the_heatmap_follow_the_buckets(after):
    page = after(waits([0.0001] * 900 + [0.02] * 100) | waits([3] * 7, priority="low"))
    assert page["verdict"] == "10% of wakeups wait more than 7.8 ms"
    rows = by_name(page["quantiles"])
    assert rows["All waits"] == rows["After a wakeup"] == ["1,000", "2.09 ms", "90 µs", "120 µs", "29 ms", "31 ms"]
    assert rows["Low priority"][:2] == ["7", "3 s"]
    assert [cell.partition(", ")[2] for cell in page["cells"]] == [
        "61 µs to 122 µs: 900 a second", "15.6 ms to 31.3 ms: 100 a second"]
    assert {"7.8 ms", "Length of wait", "Local time"} <= set(page["axes"])
    assert "estimates from power-of-two buckets" in page["text"]


@pytest.mark.parametrize("growth, verdict", [
    (waits([]), "Idle"),
    (waits([0.02] * 3), "Quiet"),
    (waits([0.0001] * 200) | waits([3] * 200, priority="low"), "Healthy"),
    (waits([0.004] * 200, kind="preempted"), "Threads queue for the CPUs: 0.8 waiting"),
], ids=["idle", "few wakeups", "niced job", "queue"])
def test_verdict(after, growth, verdict):
    page = after(growth)
    assert page["verdict"].startswith(verdict)
    assert not re.search("NaN|undefined|Infinity|∞", page["text"])


def test_a_quota_is_not_blamed_on_a_neighbor(after):
    page = after({"sched_throttled_seconds_sum": 0.75, f'{THROTTLED}{{cgroup="/pod"}}': 0.75,
                  f'{ONCPU}{{cgroup="/pod"}}': 0.25, f'{CAUSE}{{cgroup="/job",cause="low_priority"}}': 5})
    assert page["verdict"] == "CPU quotas are holding threads back"
    assert page["because"] == "Worst off is /pod: it runs 250 ms/s and its own CPU quota holds it 750 ms/s."
    assert page["victims"] == [["/pod", "250 ms/s", "–", "–", "750 ms/s", "", ""]]


def ongoing_wait(held_by, nice=0):
    return {"wait_seconds": 2.1, "seconds_ago": 0.3, "cpu": 1, "held_by": held_by, "held_seconds": 1.5,
            "task": {"comm": "api", "pid": 8, "tid": 9, "cgroup": "/a", "policy": "other", "nice": nice},
            "ran": None if held_by in ("idle", "unknown") else
            {"comm": TASK_HTML, "pid": 7, "tid": 7, "cgroup": "/b", "policy": "fifo", "rt_priority": 1}}


@pytest.mark.parametrize("held_by, sentence, cell", [
    ("task", f", held longest by {TASK_HTML}", f"{TASK_HTML} /b tid 7, fifo 1"),
    ("interrupt", ", held longest by interrupts", "interrupts"),
    ("steal", ", held longest by the hypervisor", "the hypervisor"),
    ("idle", ", which is idle", "nothing: the CPU was idle"),
    ("unknown", "", "not traced"),
], ids=["task", "interrupt", "steal", "idle", "unknown"])
def test_a_starved_task_comes_first_with_what_held_its_cpu(after, held_by, sentence, cell):
    page = after(waits([0.0001] * 200), oldest=2.1, ongoing=[ongoing_wait(held_by)])
    assert page["verdict"] == "A task is starved: it has waited 2.1 s for a CPU"
    assert page["because"] == f"api is queued on CPU 1{sentence}."
    assert page["stalls"] == [["2.1 s", "ongoing", "1", "api /a tid 9", cell, "1.5 s"]]


def test_a_starved_task_that_the_gauge_leaves_out_is_not_called_healthy(after):
    page = after(waits([0.0001] * 200), ongoing=[ongoing_wait("task", nice=1)])
    assert page["verdict"] == "A task is starved: it has waited 2.1 s for a CPU"


def test_kernel_threads_are_named_by_family(after):
    page = after(waits([0.02] * 200) | {
        f'{ONCPU}{{cgroup="/api"}}': 0.5, f'{CAUSE}{{cgroup="/api",cause="kernel"}}': 0.4,
        f'{CAUSE}{{cgroup="/api",cause="interrupt"}}': 0.1,
        **{f'{KERNEL}{{cgroup="/api",thread="{thread}"}}': lost
           for thread, lost in (("kworker", 0.05), ("rest", 0.2), ("kswapd", 0.14), ("migration", 0.01))}})
    assert page["because"].endswith("The main cause is kernel (80%), above all kswapd.")
    assert page["victims"][0][5] == "kernel 80% (kswapd, kworker), interrupt 20%"


@pytest.mark.parametrize("by, thief", [("interrupt", "interrupts"), ("steal", "the hypervisor")])
def test_time_lost_on_the_cpu_is_not_called_healthy(after, by, thief):
    page = after(waits([0.0001] * 200) | {
        f'{ONCPU}{{cgroup="/api"}}': 0.9, f'{INTERRUPTED}{{cgroup="/api",by="{by}"}}': 0.45,
        f'{CAUSE}{{cgroup="/api",cause="{by}"}}': 0.1})
    assert page["verdict"] == f"CPU time is lost to {thief}"
    assert page["because"] == f"Worst off is /api: it loses 55% of its runnable time to {thief}."
    assert page["victims"] == [["/api", f"900 ms/s\n{by} 50%", "100 ms/s", "–", "–", f"{by} 100%", ""]]


def test_interrupts_that_are_few_or_hit_a_low_priority_job_are_healthy(after):
    page = after(waits([0.0001] * 200) | {
        f'{ONCPU}{{cgroup="/api"}}': 4, f'{INTERRUPTED}{{cgroup="/api",by="interrupt"}}': 0.1,
        f'{ONCPU}{{cgroup="/tiny"}}': 0.02, f'{INTERRUPTED}{{cgroup="/tiny",by="steal"}}': 0.01,
        f'{ONCPU}{{cgroup="/job"}}': 0.9, f'{INTERRUPTED}{{cgroup="/job",by="interrupt"}}': 0.5,
        f'{CAUSE}{{cgroup="/job",cause="low_priority"}}': 0.1})
    assert page["verdict"].startswith("Healthy")
    assert [row[:2] for row in page["victims"]] == [["/api", "4 s/s"], ["/tiny", "20 ms/s\nsteal 50%"]]


def test_every_cause_that_the_exporter_sends_has_a_color_of_its_own(exporter, browser, stepped):
    stepped.open(exporter)
    legend = dict(browser.run("return [...causes.children].map(one => "
                              "[one.textContent.split(':')[0], one.firstChild.style.background])"))
    assert set(legend) == {one.labels["cause"] for one in exporter.scrape().series(CAUSE)} - {"low_priority"}
    assert len(set(legend.values())) == len(legend)


def test_of_500_cgroups_the_worst_show_and_the_filter_finds_the_rest(after, browser):
    growth = {}
    for i in range(1, 501):
        growth |= {f'{CAUSE}{{cgroup="/{i}.service",cause="neighbor"}}': i * 0.00075,
                   f'{CAUSE}{{cgroup="/{i}.service",cause="self"}}': i * 0.00025,
                   f'{CULPRIT}{{cgroup="/{i}.service",culprit="/hog"}}': i * 0.0006,
                   f'{CULPRIT}{{cgroup="/{i}.service",culprit="rest"}}': i * 0.00015}
    page = after(growth)
    assert [row[0] for row in page["victims"]] == [f"/{i}.service" for i in range(500, 490, -1)]
    assert "490 more" in page["text"]
    assert search(browser, "/7.")["victims"] == [
        ["/7.service", "–", "7 ms/s", "–", "–", "neighbor 75%, self 25%", "80% /hog\n20% others, not named"]]


def test_the_headline_names_the_service_and_not_the_hog_that_waits_longer(after):
    page = after(waits([0.02] * 200) | {
        f'{ONCPU}{{cgroup="/hog"}}': 0.9, f'{CAUSE}{{cgroup="/hog",cause="self"}}': 3.5,
        f'{ONCPU}{{cgroup="/api"}}': 0.05, f'{CAUSE}{{cgroup="/api",cause="neighbor"}}': 0.5,
        f'{CULPRIT}{{cgroup="/api",culprit="/hog"}}': 0.5})
    assert page["because"] == ("Worst off is /api: it runs 50 ms/s and waits 500 ms/s. "
                               "The main cause is neighbor (100%), above all /hog.")
