"""The released metrics, routes and exit statuses, from the running binary."""

import signal
from urllib.parse import quote

import pytest

from harness.cgroups import Tree
from harness.exporter import Exporter
from harness.programs import calls, install
from live.startup import run_exporter
from promise.record import RELEASED, check_kept
from promise.scrapes import offered_facts, only, released_facts

ONE_COLLECTOR = ("--collector.disable-defaults", "--collector.softirq")


@pytest.fixture(scope="module")
def tree(live):
    with Tree(live) as made:
        yield made


@pytest.fixture(scope="module")
def sysfs(live, tree):
    """The flag for the real /sys with a sched_ext scheduler added."""
    root = live.tmpdir()
    live.run(f"cd {root} && mkdir -p fs kernel/sched_ext/root && ln -s /sys/devices /sys/bus . && "
             f"ln -s /sys/kernel/irq kernel && ln -s {tree.mount} fs/cgroup")
    for name, text in {"state": "enabled", "root/ops": "simple", "enable_seq": "1"}.items():
        live.write(f"{root}/kernel/sched_ext/{name}", f"{text}\n")
    return f"--path.sysfs={root}"


@pytest.fixture(scope="module")
def program(live):
    return install(live, "calls.c")


@pytest.fixture(scope="module")
def everything(live, tree, sysfs, program):
    """The filter keeps the stacks of other programs out of it."""
    with Exporter(live, sysfs, "--collector.hardirq", "--collector.stacks", "--bpf.stats", "--web.enable-lifecycle",
                  f"--function=timed={program}:empty", "--count=counted=sched/sched_process_fork",
                  f"--filter.cgroup={tree.name}", wrapper="""sh -c 'ulimit -v 4000000 && exec "$@"' sh""") as running:
        yield running


@pytest.fixture(scope="module")
def fine(live, sysfs):
    """At its defaults but for the buckets."""
    with Exporter(live, sysfs, "--cgroup.buckets=fine") as running:
        yield running


def test_metrics(everything):
    offered = offered_facts(everything, RELEASED["metrics"])
    in_guest_alone = RELEASED["metrics_in_guest"].keys() - RELEASED["metrics"].keys()
    check_kept(released_facts(RELEASED["metrics"]), offered - only(in_guest_alone, offered))


def test_fine_buckets(fine):
    metrics = {name: metric | {"layout": "cgroup_fine"}
               for name, metric in RELEASED["metrics"].items() if metric.get("layout") == "cgroup"}
    check_kept(released_facts(metrics), only(metrics, offered_facts(fine, metrics)))


def test_default_collectors(fine):
    running = {one.labels["collector"] for one in fine.scrape().series("sched_exporter_collector_success") if one.value}
    offered = {(name, "on" if name in running else "off") for name in running | RELEASED["collectors"].keys()}
    check_kept(set(RELEASED["collectors"].items()), offered)


@pytest.mark.parametrize("path", RELEASED["routes"])
def test_route(live, everything, tree, program, path):
    route = RELEASED["routes"][path]
    queries = route.get("queries", [""])
    released = {(method, queries[0], route["type"]) for method in route["methods"]}
    released |= {(route["methods"][0], query, route["type"]) for query in queries}
    released |= {(route["methods"][0], query, kind) for query, kind in route.get("other_types", {}).items()}
    offered = set()
    with calls(live, program) as own:
        try:
            for method, query, _ in released:
                filled = query.format(pid=own.pid, cgroup=quote(tree.name))
                response = everything.request(f"{path}?{filled}".rstrip("?"), method)
                if response.status == 200:
                    offered.add((method, query, response.headers.get_content_type()))
        finally:
            everything.request("/-/resume", "POST")
    check_kept(released, offered)


def test_metrics_formats(everything):
    released = {(kind,) for kind in RELEASED["metrics_formats"]}
    check_kept(released, {(everything.request("/metrics", headers={"Accept": kind}).headers["Content-Type"],)
                          for (kind,) in released})


@pytest.mark.parametrize("query, kept", [("collect[]=sched", {"sched"}), ("exclude[]=sched", {"softirq"}),
                                         ("collect[]=sched&collect[]=softirq", {"sched", "softirq"})])
def test_a_query_chooses_collectors(fine, query, kept):
    """/metrics ignores an unknown parameter, so only the effect shows that one is still known."""
    samples = {"sched": "sched_context_switches_total", "softirq": "sched_softirqs_total"}
    names = fine.scrape(f"/metrics?{query}").names()
    assert {collector for collector, name in samples.items() if name in names} == kept


def status_after(machine, number):
    with Exporter(machine, *ONE_COLLECTOR) as exporter:
        exporter.process.signal(number)
        return exporter.process.wait()


def test_exit_statuses(live):
    empty = live.tmpdir()
    cannot_work = ("--collector.disable-defaults", "--collector.sched_ext", f"--path.sysfs={empty}")
    runs = {
        "help": ["--help"],
        "version": ["--version"],
        "passed_check": [*ONE_COLLECTOR, "--check"],
        "report": [*ONE_COLLECTOR, "--report=10ms"],
        "failed_check": [*cannot_work, "--check"],
        "failed_start": cannot_work,
        "bad_flag": ["--no-such-flag"],
        "bad_file": [f"--web.config.file={empty}/web.yml"],
    }
    statuses = {case: run_exporter(live, *flags).status for case, flags in runs.items()}
    statuses |= {number.name: status_after(live, number) for number in (signal.SIGTERM, signal.SIGINT)}
    check_kept(set(RELEASED["exit_statuses"].items()), {(case, str(status)) for case, status in statuses.items()})
