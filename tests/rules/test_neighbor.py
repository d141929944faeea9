"""The shipped rules on real Prometheus servers, with a real hog beside a real service."""

import contextlib

import pytest

from harness.blame import DEEP, named
from harness.cgroups import Tree
from harness.exporter import Exporter
from harness.prometheus import Prometheus, job, target_of
from harness.wait import wait_for
from harness.workload import ready
from rules.cases import FAST_BURN, NEIGHBOR, SLOW_BURN
from rules.shipped import shortened

# Ahead of whatever else runs on the machine, which would be a neighbor too.
CONTENDER = {"cpu": 0, "nice": -15}


@pytest.fixture
def exporter(live):
    with Exporter(live, DEEP) as running:
        yield running


@pytest.fixture
def servers(exporter, tmp_path):
    """Classic, native and both."""
    files = shortened(tmp_path)
    setups = [(2, False, {}), (2, True, {}), (3, True, {"always_scrape_classic_histograms": True})]
    with target_of(exporter) as target, contextlib.ExitStack() as stack:
        yield [stack.enter_context(Prometheus(major, [job("sched_exporter", target, **keys)], files, native, "500ms"))
               for major, native, keys in setups]


def neighbor_alerts(server, victim):
    return [alert for alert in server.api("alerts")["alerts"]
            if alert["labels"]["alertname"] == NEIGHBOR and alert["labels"]["cgroup"] == victim.name]


def wait_for_blame(server, victim, culprit):
    def blaming():
        return [alert for alert in neighbor_alerts(server, victim) if alert["state"] == "firing"
                and alert["annotations"]["description"].endswith(f" The main culprit is {culprit.name}.")]

    [alert] = wait_for(blaming, what=f"an alert that blames {culprit.name}", interval=0.2)
    return alert


def check_rules_fit_real_metrics(server):
    """Made-up input cannot show that the rules use the names, labels and bounds that the exporter really sends."""
    assert [rule for group in server.api("rules")["groups"] for rule in group["rules"] if rule["health"] != "ok"] == []
    for condition in ("instance:sched_exporter:up == 1",
                      "instance:sched_wakeups:rate5m > 100",
                      "instance:sched_wakeups_over_8ms:ratio_rate5m > -1e-9 < 0.5",
                      "instance:sched_slo_burn:rate1h > 0 < 50",
                      "count(cgroup:sched_kernel_wait_seconds:rate5m)",
                      'count(cgroup:sched_interrupted_seconds:rate5m{by="steal"})',
                      'sum(cgroup:sched_interrupted_seconds:rate5m{by="interrupt"}) > 0',
                      "sum(cgroup:sched_interrupt_lost_seconds:rate5m) > 0",
                      "count(cgroup:sched_steal_lost_seconds:rate5m / cgroup:sched_runnable_seconds:rate5m)",
                      'collector:sched_exporter_events:rate5m{collector="sched"} > 100',
                      'collector:sched_exporter_events:rate5m{collector="softirq"} > 0'):
        wait_for(lambda: len(server.query(condition)) == 1, what=condition, interval=0.2)
    assert server.query('ALERTS{alertname="SchedCollectorDown"}') == []


def test_neighbor_alert_names_the_hog_follows_it_and_clears(live, exporter, servers):
    with Tree(live) as tree, contextlib.ExitStack() as stack:
        api, first, second = tree.make_all("api", "first-hog", "second-hog")
        service = stack.enter_context(api.workload("pingpong", count=10**12, **CONTENDER))
        hogs = [stack.enter_context(hog.workload("spin", count=6, seconds=300, **CONTENDER)) for hog in (first, second)]
        named(exporter, api, first, second)
        for server in servers:
            server.wait_for_scrapes(1)

        service.start()
        hogs[0].start()
        before = [wait_for_blame(server, api, first) for server in servers]
        for server in servers:
            check_rules_fit_real_metrics(server)

        hogs[1].start()
        hogs[0].process.kill()
        for server, earlier in zip(servers, before):
            later = wait_for_blame(server, api, second)
            assert (later["labels"], later["activeAt"]) == (earlier["labels"], earlier["activeAt"])

        hogs[1].process.kill()
        for server in servers:
            wait_for(lambda: not neighbor_alerts(server, api), what="the alert to clear", interval=0.2)
            # It cleared because the service has the CPU again, and not for want of data.
            assert server.value(f'cgroup:sched_runnable_seconds:rate5m{{cgroup="{api.name}"}}') > 0.5


def test_the_objective_s_alerts_fire_for_slow_wakeups_and_not_for_a_calm_service(live, tmp_path):
    """Real CPUs wake fast enough for the objective, which emulated ones need not."""
    def burning():
        return {alert["labels"]["alertname"] for alert in server.api("alerts")["alerts"]} & {FAST_BURN, SLOW_BURN}

    with Tree(live) as tree, contextlib.ExitStack() as stack:
        api, hog = tree.make_all("api", "hog")
        exporter = stack.enter_context(Exporter(live, DEEP, f"--filter.cgroup={api.name}"))
        jobs = [job("sched_exporter", stack.enter_context(target_of(exporter)))]
        server = stack.enter_context(Prometheus(3, jobs, shortened(tmp_path), interval="500ms"))
        with ready(api.workload("ticker", seconds=300, pause=0.001, busy=0.0002, **CONTENDER),
                   hog.workload("spin", seconds=300, cpu=0, nice=19)) as calm:
            for load in calm:
                load.start()
            wait_for(lambda: server.query("instance:sched_slo_coverage:ratio3d == 1 "
                                          "and instance:sched_slo_wakeups:rate5m > 400"), what="full windows")
            server.wait_for_more_scrapes(2)
            # Other work on this machine can spoil a window of 3 s, which it could not do to one of days.
            wait_for(lambda: not burning(), 15, "a window in which neither alert fires", interval=0.2)
        stack.enter_context(hog.workload("spin", count=6, seconds=300, **CONTENDER)).start()
        stack.enter_context(api.workload("ticker", count=32, seconds=300, pause=0.01, busy=0.001, **CONTENDER)).start()
        wait_for(lambda: burning() == {FAST_BURN, SLOW_BURN}, what="both alerts", interval=0.2)
