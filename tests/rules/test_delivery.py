"""Every alert, from a central ruler through a real Alertmanager to a receiver, on each kind of server.

The rules are generated with a site's own settings. Their windows are the real ones, and only each "for" is cut. The
ruler sees three clusters with the same faults, each scraped at its own interval by two replicas. One of them has no
cluster label. It also sees a healthy cluster with the same instance names, and one that the selector leaves out.
"""

import contextlib
import functools
import http.server
import json
import re
import shutil
import tempfile
import time
import urllib.parse
import urllib.request

import pytest

from dashboards.boards import generate, read_boards, variables
from harness import victoria
from harness.alertmanager import alertmanager, serving
from harness.paths import ROOT
from harness.prometheus import Prometheus
from harness.remote_write import RECEIVE, STORES, Native, write
from harness.wait import wait_for
from rules.cases import (ABSENT, API, CASES, FAST_BURN, HEALTHY, OLDEST_CALL, SLOW_BURN, Case, behind_realtime,
                         burning, delayed, frozen, softirqs)
from rules.node import Split, cgroup, series, waits
from rules.shipped import ALERTS, RULES, annotations

pytestmark = [pytest.mark.slow_on("host"), pytest.mark.timed]

INTERVALS = {"every 15 s": 15, "every 30 s": 30, None: 60}
GRAFANA = "https://grafana.example/sub"
EVALUATION_SECONDS = 3
# An alert expires after four times this, which must be longer than a busy machine takes to evaluate a group.
RESEND = "15s"
SECONDS_PER_WAIT = 1e-4
BURNING = Case("a node that has burned for an hour", [(60, waits(0, 1000))],
               [burning(FAST_BURN, "100.0"), burning(SLOW_BURN, "100.0")])
# A case of one phase can go on for ever, unless it is about how long the phase has lasted.
STEADY = [
    *(case for case in CASES if len(case.phases) == 1
      and not re.search("younger|short pause|burn|another name|real-time (hog|task)", case.name)),
    Case("a real-time hog", [(13, behind_realtime(0.3, "/audio"))], [frozen("/audio"), delayed(37.5, "/audio")]),
    Case("a call that is hung only by the default threshold", [(4, {OLDEST_CALL: 90})]),
    Case("a hog that waits for its victim",
         [(13, {**cgroup(API, 0.3, culprits={"/hog": 0.3}), **cgroup("/hog", 0.6, culprits={API: 0.4})})],
         [delayed(50, "/hog")]),
    BURNING,
]
# It would supply the culprit if a description looked in the wrong cluster.
BYSTANDER = {**cgroup(API, 90, culprits={"/elsewhere": 5}, threads={"elsewhere": 5}), **softirqs(0.01, 0.01)}


def labels_of(selector):
    name, _, pairs = selector.partition("{")
    return {"__name__": name, **{label: json.loads(value) for label, value in re.findall(r'(\w+)=(".*?")[,}]', pairs)}}


def stored(labels, rate, times, storage):
    """The series that a steady rate, or a gauge's value, leaves at those times."""
    def growing(suffix, per_second, **more):
        return ({**labels, "__name__": labels["__name__"] + suffix, **more},
                [(at, per_second * (at - times[0] + 600)) for at in times])

    if not isinstance(rate, Split):
        yield growing("", rate) if labels["__name__"].endswith("_total") else (labels, [(at, rate) for at in times])
    elif storage == "native":
        # At schema 2, bucket -40 ends at 2^-10 and bucket -28 at 2^-7.
        yield labels, [(at, Native(2, {index: round(part * age) for index, part in zip((-40, -28, -27), rate)},
                                   sum(rate) * age * SECONDS_PER_WAIT)) for at, age in growing("", 1)[1]]
    else:
        yield growing("_count", sum(rate))
        yield growing("_sum", sum(rate) * SECONDS_PER_WAIT)
        for end, bound in enumerate(("0.0009765625", "0.0078125", "+Inf"), 1):
            yield growing("_bucket", sum(rate[:end]), le=bound)


def placed(labels, number, site):
    """Each case has instances of its own."""
    kept = {name: value for name, value in labels.items() if name != "cluster"}
    return kept | {"instance": f"{labels['instance']}-{number}", "env": "prod"} | ({"site": site} if site else {})


def fleet(now, storage):
    """The samples reach into the future, so that none has to be written while the rules run."""
    def scraped(state, number, site, interval, **more):
        for selector, rate in {**HEALTHY, **state}.items():
            yield from stored(placed(labels_of(selector), number, site) | more, rate,
                              range(now - 360, now + 300, interval), storage)

    past = range(now - 3300, now - 30, 60)
    yield {"__name__": "cluster:sched_exporter_targets:count", "site": "gone"}, [(past[0], 3)]
    for site, interval in INTERVALS.items():
        for replica in "ab":
            for name in ("instance:sched_slo_wakeups:rate5m", "instance:sched_slo_misses:rate5m"):
                labels = placed(labels_of(series(name, prometheus_replica=replica)), STEADY.index(BURNING), site)
                yield labels, [(at, 1000) for at in past]
            for number, case in enumerate(STEADY):
                yield from scraped(case.phases[0][1], number, site, interval, prometheus_replica=replica)
    for number, case in enumerate(STEADY):
        if case.fires:
            yield from scraped(BYSTANDER, number, "healthy", 60)
            yield from scraped(case.phases[0][1], number, "left out", 60, env="test")
    # A cluster's own Prometheus runs the rules too, and sends its copy of each threshold.
    for rule in RULES:
        if value := re.fullmatch(r"vector\((.*)\)", rule["expr"]):
            yield ({"__name__": rule["record"], "site": "healthy"},
                   [(at, float(value[1])) for at in range(now - 60, now + 300, 60)])


def expected(runbooks):
    def message(alert, description, labels):
        cluster = {"cluster": labels["site"]} if "site" in labels else {}
        said = annotations(alert, description, labels | cluster, GRAFANA)
        return ({"alertname": alert, **labels, **ALERTS[alert]["labels"]},
                said | {"runbook_url": f"{runbooks}#{alert.lower()}"})

    yield message(ABSENT, "No target in gone matches the job in the rule instance:sched_exporter:up.", {"site": "gone"})
    for site in INTERVALS:
        for number, case in enumerate(STEADY):
            for alert, description, labels in case.fires:
                yield message(alert, description.replace("node1", f"node1-{number}"), placed(labels, number, site))


def as_text(labels, said):
    # vmalert adds this label.
    return json.dumps([{name: value for name, value in labels.items() if name != "alertgroup"}, said], sort_keys=True)


@pytest.fixture(scope="module")
def runbooks():
    with serving(functools.partial(http.server.SimpleHTTPRequestHandler, directory=ROOT)) as url:
        yield f"{url}/docs/alerts.md"


@pytest.fixture(scope="module")
def generated(runbooks, tmp_path_factory):
    folder = tmp_path_factory.mktemp("generated")
    generate(folder, '--selector=env="prod"', "--cluster-label=site", "--threshold=sched:hung:seconds=100",
             f"--grafana-url={GRAFANA}/", f"--runbook-url={runbooks}").check_returncode()
    for file in folder.rglob("*.yml"):
        file.write_text(re.sub(r"\bfor: \w+", "for: 1s", file.read_text()))
    return folder


@contextlib.contextmanager
def central(version, storage, folder, notified):
    """Yields the server with the samples, and the one that runs the rules."""
    interval, samples = f"{EVALUATION_SECONDS}s", fleet(int(time.time()), storage)
    if version in victoria.VERSIONS:
        with victoria.Server(version) as server:
            write(server, samples)
            files = folder.glob("victoriametrics/rules/*.yml")
            with victoria.Ruler(version, server, files, notified, interval, RESEND) as ruler:
                yield server, ruler
    else:
        with tempfile.TemporaryDirectory() as loaded, Prometheus(
                version, [], [f"{loaded}/*.yml"], storage == "native", interval,
                [RECEIVE, f"--rules.alert.resend-delay={RESEND}"], notified) as server:
            write(server, samples)
            # Only now, or the long windows would keep what the rules made of half the samples.
            with server.stopped():
                shutil.copytree(folder / "rules", loaded, dirs_exist_ok=True)
            yield server, server


def check_links(alert, boards):
    page, anchor = urllib.parse.urldefrag(alert["annotations"]["runbook_url"])
    with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(page) as response:
        headings = re.findall(r"^### (\w+)$", response.read().decode(), re.M)
    assert [heading for heading in headings if heading.lower() == anchor] == [alert["labels"]["alertname"]]
    link = urllib.parse.urlsplit(alert["annotations"]["dashboard_url"])
    [board] = [board for board in boards.values() if link.path == f"/sub/d/{board['uid']}"]
    assert set(re.findall(r"var-(\w+)=", link.query)) <= set(variables(board))


@pytest.mark.parametrize("version, storage", STORES)
def test_each_alert_arrives_once_with_its_culprit_and_links(generated, runbooks, version, storage):
    wanted = sorted(as_text(*message) for message in expected(runbooks))
    with alertmanager() as (address, firing), central(version, storage, generated, address) as (server, ruler):
        def received():
            texts = [as_text(alert["labels"], alert["annotations"]) for alert in firing()]
            if version in victoria.VERSIONS:
                # vmalert's writes can land between two rules, so that one of two sums over 60 samples has one more.
                texts = [re.sub(r"\b(9[6-9]|10[0-3])\.\d times", "100.0 times", text) for text in texts]
            return sorted(texts)

        def has_settled():
            # Without a "for", an alert can come and go until the records that it reads are all there.
            nonlocal wrong_at
            wrong_at = wrong_at if received() == wanted else time.time()
            return time.time() - wrong_at > 2 * EVALUATION_SECONDS

        wrong_at = time.time()
        with contextlib.suppress(TimeoutError):
            wait_for(has_settled, 120, interval=0.5)
        rules = [rule for group in ruler.api("rules")["groups"] for rule in group["rules"]]
        assert len(rules) == len(RULES)
        assert [(rule["name"], rule.get("lastError")) for rule in rules if rule["health"] != "ok"] == []
        assert [rule["record"] for rule in RULES if "record" in rule and not server.query(rule["record"])] == []
        got = received()
        assert got == wanted, "\n".join(["missing:", *{*wanted} - {*got}, "extra:", *{*got} - {*wanted}])
        assert has_settled()
        last = {alert["labels"]["alertname"]: alert for alert in firing()}
        assert set(last) == set(ALERTS)
        boards = read_boards(generated)
        for alert in last.values():
            check_links(alert, boards)
