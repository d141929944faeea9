"""/summary and /history on the live machine. tests/incidents stages the scenes whose cures need a guest."""

import datetime
import json
import shlex
import subprocess
import urllib.parse

import pytest

from harness import procfs
from harness.blame import DEEP, named, names
from harness.cgroups import Tree, mount_point
from harness.exporter import Exporter
from harness.machine import host_can_load_bpf
from harness.paths import ROOT
from harness.programs import calls, install
from harness.wait import wait_for
from harness.workload import ready, run_together

HOSTILE = ["it's $(touch pwned) `touch pwned`;*", "\x1b[2J\u202e'\"\\ #", "a\\x2db.service", "-x.service"]


@pytest.fixture(scope="module")
def tree(live):
    with Tree(live) as made:
        yield made


@pytest.fixture(scope="module")
def exporter(live, tree):
    with Exporter(live, DEEP, "--web.enable-lifecycle", f"--filter.cgroup={tree.name}") as running:
        yield running


@pytest.fixture(scope="module")
def cpu(live):
    return procfs.usable_cpus(live)[-1]


def get(exporter, route="/summary", **params):
    response = exporter.request(f"{route}?{urllib.parse.urlencode(params)}")
    assert (response.status, response.headers["Content-Type"]) == (200, "application/json"), response
    return json.loads(response.body)


def wait_for_ticks(exporter, count):
    """Returns the time of the last one."""
    since = get(exporter, "/history")["now_unix"]
    return wait_for(lambda: [one["to_unix"] for one in get(exporter, "/history")["records"]
                             if one["to_unix"] > since][count - 1:], what="ticks", interval=0.1)[0]


def test_a_past_incident_is_found_with_the_kernels_figures_and_the_present_is_calm(exporter, tree, cpu):
    api, hog = named(exporter, *tree.make_all("api", "hog"))
    with ready(api.workload("ticker", seconds=1.5, pause=0.005, busy=0.003, cpu=cpu, nice=-10),
               hog.workload("spin", count=8, seconds=1.5, cpu=cpu, nice=-15)) as loads:
        began = wait_for_ticks(exporter, 1)
        report, _ = run_together(loads)
    ended = wait_for_ticks(exporter, 1)
    wait_for_ticks(exporter, 1)
    assert get(exporter, seconds=1)["findings"] == []

    summary = get(exporter, to=ended, seconds=ended - began)
    finding = summary["findings"][0]
    assert (finding["cgroup"], finding["cause"], finding["culprits"]) == (api.name, "neighbor", [hog.name]), summary
    assert summary["level"] == finding["level"] != "ok" and "(workload)" in finding["text"]
    [row] = get(exporter, to=ended, seconds=ended - began, cgroup=api.name)["cgroups"]
    assert row["wait_seconds"] == pytest.approx(report.run_delay_seconds, rel=0.1)
    assert finding["lost_seconds"] == pytest.approx(report.run_delay_seconds, rel=0.15)
    assert finding["lost_share"] == pytest.approx(
        finding["lost_seconds"] / (row["wait_seconds"] + row["oncpu_seconds"]), abs=0.01)
    assert summary["host"] == exporter.machine.read("/proc/sys/kernel/hostname").strip()
    assert datetime.datetime.fromisoformat(summary["from"]).timestamp() == pytest.approx(began, abs=0.6)
    assert summary["filters"]["cgroup"] == [tree.name] and "--filter.cgroup" in summary["notes"][0]

    # The same instant, in the other ways to write it. A + that is not escaped arrives as a space.
    zoned = datetime.datetime.fromtimestamp(ended, datetime.timezone(datetime.timedelta(hours=5.5)))
    for to in (summary["to"], zoned.isoformat(), zoned.isoformat().replace("+", " ")):
        assert get(exporter, to=to, seconds=2)["to_unix"] == pytest.approx(ended, abs=0.01), to
    ago = get(exporter, "/history")["now_unix"] - ended
    assert get(exporter, ago=f"{ago:.3f}", seconds=2)["to_unix"] == pytest.approx(ended, abs=1.1)

    records = [one for one in get(exporter, "/history")["records"] if began + 0.1 < one["to_unix"] < ended + 0.1]
    assert sum(sum(one["wakeup"] + one["preempted"]) for one in records) == summary["waits"][0]["count"] > 100


def test_the_metrics_have_a_finding_for_as_long_as_the_summary(exporter, tree, cpu):
    def shown():
        return [one.labels for one in exporter.scrape().series("sched_cgroup_finding_info", cgroup=api.name)]

    api, hog = named(exporter, *tree.make_all('a "victim" \\x2d', 'a "hog" \\x2d'))
    with ready(api.workload("ticker", seconds=60, pause=0.005, busy=0.003, cpu=cpu, nice=-10),
               hog.workload("spin", count=8, seconds=60, cpu=cpu, nice=-15)) as loads:
        for load in loads:
            load.start()
        [labels] = wait_for(shown, what="the finding", interval=0.2)
        assert get(exporter, cgroup=api.name)["findings"][0]["culprits"] == [hog.name]
        assert labels.pop("level") in ("warn", "bad")
        assert labels == {"cgroup": api.name, "namespace": "", "pod": "", "container": "", "cause": "neighbor",
                          "culprit": hog.name}
        assert b"finding_info" not in exporter.request("/metrics?collect[]=softirq").body
    wait_for(lambda: not shown(), what="the finding to go", interval=0.5)


@pytest.mark.slow_on("host", "6.1")
def test_a_slow_scraper_gets_the_findings_of_its_whole_interval(live, tree, cpu):
    """The hog is gone 10 s before the scrape that starts the summary."""
    def scrape():
        return exporter.request("/metrics", headers={"X-Prometheus-Scrape-Timeout-Seconds": "10"}).body.decode()

    with Exporter(live, DEEP, f"--filter.cgroup={tree.name}") as exporter:
        api, hog = named(exporter, *tree.make_all("rarely-scraped", "early-hog"))
        scrape()
        with ready(api.workload("ticker", seconds=4, pause=0.005, busy=0.003, cpu=cpu, nice=-10),
                   hog.workload("spin", count=8, seconds=4, cpu=cpu, nice=-15)) as loads:
            run_together(loads)
        wait_for_ticks(exporter, 12)
        assert get(exporter)["findings"] == []
        wait_for(lambda: f'sched_cgroup_finding_info{{cgroup="{api.name}"' in scrape(), 5, interval=0.5)


@pytest.mark.slow_on("host", "6.1")
def test_a_service_that_loses_its_name_and_returns_has_both_of_its_lives(live, tree, cpu):
    with Exporter(live, DEEP, "--cgroup.keep=1s", f"--filter.cgroup={tree.name}") as exporter:
        used = 0
        for _ in range(2):
            service, = named(exporter, tree.make("returning.service"))
            with service.workload("spin", seconds=0.5, cpu=cpu) as spinner:
                spinner.run()
            used += service.cpu_seconds()
            tree.remove("returning.service")
            wait_for(lambda: service.name not in names(exporter.scrape()), what="its name to end", interval=0.2)
        [row] = [one for one in get(exporter, seconds=900)["cgroups"] if one["cgroup"] == service.name]
    assert row["oncpu_seconds"] == pytest.approx(used, rel=0.15)


def test_the_default_window_is_ten_seconds(exporter):
    wait_for(lambda: get(exporter, seconds=900)["seconds"] > 12, what="a longer history", interval=0.5)
    assert get(exporter)["seconds"] == pytest.approx(10, abs=1.1)


def test_the_summary_has_the_calls_of_a_function_and_the_filters(live):
    path, cpus = install(live, "calls.c"), procfs.online_cpus(live)
    with calls(live, path) as program, \
            Exporter(live, f"--function=f={path}:empty", f"--filter.pid={program.pid}", f"--filter.tid={program.pid}",
                     f"--filter.cpu={','.join(map(str, cpus))}") as exporter:
        program.make("empty", 100)
        wait_for_ticks(exporter, 2)
        summary, scrape = get(exporter, seconds=900), exporter.scrape()
    [function] = summary["functions"]
    assert (function["name"], function["count"]) == ("f", 100)
    assert function["seconds"] == pytest.approx(scrape.value("sched_function_duration_seconds_sum"), abs=3e-6)
    assert summary["filters"] == {"pid": [program.pid], "tid": [program.pid], "cpu": sorted(cpus), "cgroup": []}


def test_a_quiet_cgroup_is_known_and_has_nothing_to_show(exporter, tree):
    quiet, = named(exporter, tree.make("quiet"))
    wait_for_ticks(exporter, 2)
    summary = get(exporter, seconds=1, cgroup=quiet.name)
    assert (summary["level"], summary["cgroups"], summary["idle_cgroups"]) == ("ok", [], [quiet.name])


@pytest.mark.parametrize("query, status, hint", [
    ("summary?seconds=0", 400, "from 0.01 to 900"), ("summary?seconds=901", 400, "900"),
    ("summary?seconds=5m", 400, "seconds"), ("summary?seconds=1&seconds=2", 400, "twice"),
    ("summary?second=1", 400, "there are seconds"), ("summary?cgroup=/none", 400, "no cgroup '/none'"),
    ("summary?to=yesterday", 400, "a time such as"), ("summary?to=2026-12-25T10:00:10", 400, "a time such as"),
    ("summary?to=5&ago=5", 400, "keep one"), ("summary?to=5", 404, "nothing for that time"),
    ("summary?to=9999999999", 404, "nothing for that time"), ("history?to=5", 400, "only seconds"),
])
def test_a_bad_question_is_told_why(exporter, query, status, hint):
    response = exporter.request(f"/{query}")
    assert response.status == status and hint in response.body.decode(), response


def test_a_paused_exporter_does_not_say_ok(exporter):
    exporter.request("/-/pause", "POST")
    summary = get(exporter, seconds=1)
    wait_for_ticks(exporter, 1)
    exporter.request("/-/resume", "POST")
    assert get(exporter, seconds=1, ago=0)["headline"] == "Measuring was paused"
    assert (summary["state"], summary["headline"]) == ("paused", "Measuring is paused") and summary["level"] != "ok"


@pytest.mark.parametrize("name", HOSTILE, ids=["substitutions", "controls", "backslash", "dash"])
def test_a_cure_is_safe_to_paste_whatever_the_names(exporter, tree, cpu, name, tmp_path):
    """bash runs the line with stand-ins for its programs. As in an interactive zsh, # begins no comment."""
    def find_cure():
        found = get(exporter, seconds=1, cgroup=api.name)["findings"]
        return found and found[0]["cause"] == "neighbor" and found[0]["cure"]

    api, hog = tree.make_all(f"victim{HOSTILE.index(name)}", name)
    with ready(api.workload("ticker", seconds=60, pause=0.001, busy=0.0003, cpu=cpu, nice=-5),
               hog.workload("spin", count=8, seconds=60, cpu=cpu, nice=-15)) as loads:
        for load in loads:
            load.start()
        wait_for(lambda: api.name in [one["cgroup"] for one in get(exporter, seconds=1)["cgroups"]], interval=0.2)
        cure = wait_for(find_cure, what="a finding", interval=0.2)

    # Files are written and read in a copy of the tree, and not in the real one.
    line = cure["text"].replace(tree.mount, "root").replace(" : # ", " : \\# ")
    for cgroup in (api, hog):
        (folder := tmp_path / f"root{cgroup.name}").mkdir(parents=True)
        (folder / "cgroup.threads").write_text(f"{cgroup.name}\n")
    stand_ins = "xargs() { cat; }; systemctl() { printf '%s\\n' \"$@\"; }; "
    result = subprocess.run(["bash", "-c", stand_ins + line], cwd=tmp_path, capture_output=True, text=True)
    assert (result.returncode, result.stderr) == (0, "") and cure["commands"], cure
    assert [one.name for one in tmp_path.iterdir()] == ["root"] and cure["text"].isprintable()
    if cure["action"] == "limit_culprit":
        assert name in result.stdout or (tmp_path / f"root{hog.name}/cpu.max").exists(), (cure, result.stdout)


def test_the_report_gives_the_same_object_and_times_by_thread_name(live, exporter, tree, cpu):
    pool = tree.make("pool")
    link = f"{live.tmpdir()}/pool \"x\""
    live.run(shlex.join(["ln", "-s", live.program("workload"), link]))
    with live.spawn(shlex.join([link, "spin", "--count=3", "--seconds=60", f"--cpu={cpu}", "--nice=-15",
                                f"--cgroup={pool.folder}"])) as spinners:
        assert spinners.readline() == "ready"
        spinners.send()
        command = f"{live.program('sched_exporter')} --report=0.7s --report.by=comm {DEEP} --filter.cgroup={pool.name}"
        lines = live.run(f"{command} --report.format=json --report.count=2").stdout.splitlines()
        text = live.run(f"{command} --report.format=text").stdout
    reports = list(map(json.loads, lines))
    assert len(reports) == 2 and reports[0]["seconds"] == pytest.approx(0.7, rel=0.5)
    for report in reports:
        assert set(report) == {*get(exporter), "tasks"}
        [task], [row] = report["tasks"], report["cgroups"]
        assert task["comm"] == row["threads"][0]["name"] == 'pool "x"'
        assert task["wait_seconds"] == pytest.approx(row["wait_seconds"], rel=0.1)
        assert task["oncpu_seconds"] == pytest.approx(row["oncpu_seconds"], rel=0.1)
        # Three threads share one CPU, so each waits for the two others, and for whatever else runs there.
        assert task["wait_seconds"] + task["oncpu_seconds"] == pytest.approx(3 * report["seconds"], rel=0.2)
    assert text.partition("By thread name\n")[2].splitlines()[1].endswith('  pool "x"'), text


@pytest.mark.skipif(not host_can_load_bpf(), reason="this machine refuses BPF")
def test_the_demo_shows_its_noisy_neighbor_and_leaves_nothing_behind(host):
    result = subprocess.run([ROOT / "scripts/demo", "--report.format=json"], capture_output=True, text=True, check=True)
    finding = json.loads(result.stdout)["findings"][0]
    top, _, victim = finding["cgroup"].rpartition("/")
    assert victim == "api" and f"{top}/batch" in finding["culprits"] and "(sha256sum)" in finding["text"]
    assert host.run(f"test -e {mount_point(host)}{top}", check=False).status != 0
