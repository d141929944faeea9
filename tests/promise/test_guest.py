"""The released things that need a guest: a starved task, kprobes, fentry, and a kernel with IPI tracepoints."""

import json

import pytest

from harness.exporter import Exporter, wait_for
from harness.workload import Workload, ready
from promise.record import RELEASED, check_kept
from promise.scrapes import offered_facts, only, released_facts

pytestmark = pytest.mark.parametrize("guest", ["newest"], indirect=True)

METRICS = RELEASED["metrics_in_guest"]
JSON_TYPES = {int: "number", float: "number", str: "string", dict: "object"}


def stalls(exporter):
    return json.loads(exporter.request("/stalls").body)


@pytest.fixture(scope="module")
def starvation(guest):
    """The facts about metrics and the entries of /stalls, while a real-time thread starves another and afterwards."""
    seen = {name: [] for name in RELEASED["stalls"]["lists"]}

    def has_both_policies(name):
        # A thread without `policy` ends the wait too, so that the test can name what is missing.
        seen[name] += stalls(exporter)[name]
        policies = {one["task"].get("policy") for one in seen[name] if one["ran"]}
        return policies >= {"fifo", "other"} or None in policies

    with Exporter(guest, "--no-collector.softirq", "--collector.ipi") as exporter:
        # Of two SCHED_FIFO threads on a CPU the second never runs, whatever the kernel's limit on real time.
        with ready(Workload(guest, "spin", seconds=120, cpu=1),
                   Workload(guest, "spin", seconds=120, cpu=1, policy="fifo", count=2)) as spinners:
            for spinner in spinners:
                spinner.start()
            wait_for(lambda: has_both_policies("ongoing"), what="ongoing stalls", interval=0.2)
            wait_for(lambda: any(one["wait_seconds"] > 1 for one in stalls(exporter)["ongoing"]),
                     what="a wait of more than 1 s", interval=0.2)
            facts = offered_facts(exporter, METRICS)
        wait_for(lambda: has_both_policies("recent"), what="recent stalls", interval=0.2)
        return facts, seen, stalls(exporter).keys()


def test_metrics(starvation):
    released = released_facts(METRICS)
    check_kept(released, only(METRICS, starvation[0]) - (released_facts(RELEASED["metrics"]) - released))


@pytest.mark.slow_on("newest")
@pytest.mark.parametrize("method", RELEASED["kernel_function_methods"])
def test_kernel_function_method(guest, method):
    with Exporter(guest, "--collector.disable-defaults", f"--function.method={method}",
                  "--function=timed=do_sys_openat2") as exporter:
        assert exporter.scrape().value("sched_exporter_probe_attached", probe="timed", method=method) == 1


def common_fields(objects):
    """The names and types of the fields that all of the objects have."""
    fields = [{(name, JSON_TYPES.get(type(value), "other")) for name, value in one.items()} for one in objects]
    return set.intersection(*fields) if fields else set()


def test_stalls(starvation):
    _, seen, lists = starvation
    record = RELEASED["stalls"]
    released, offered = {(name,) for name in record["lists"]}, {(name,) for name in lists}
    for name, entries in seen.items():
        # `ran` is null for an idle CPU.
        entries = [one for one in entries if one["ran"]]
        released |= {(name, *field) for field in record["entry"].items()}
        offered |= {(name, *field) for field in common_fields(entries)}
        for policy, own_fields in record["task_by_policy"].items():
            tasks = [one[role] for one in entries for role in ("task", "ran") if one[role].get("policy") == policy]
            released |= {(name, policy, *field) for field in (record["task"] | own_fields).items()}
            offered |= {(name, policy, *field) for field in common_fields(tasks)}
    check_kept(released, offered)
