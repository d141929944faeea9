"""A made-up node's series, one sample a minute, in promtool's notation.

A state maps each series to its rate per second, or for a gauge to its value. A histogram's rate is a Split.
"""

import itertools
import json
from typing import NamedTuple

TARGET = {"job": "sched_exporter", "instance": "node1", "cluster": "east"}
STORAGES = ("classic", "native", "both")
PASSING_GAUGES = ("sched_cgroup_realtime_wait_seconds", "sched_cgroup_finding_info")


class Split(NamedTuple):
    """Samples per second. Each lies in a bucket that touches a bound of the rules, so a wrong bound shows."""
    under_1ms: float = 0
    under_8ms: float = 0
    over_8ms: float = 0


def series(name, **labels):
    pairs = ",".join(f"{label}={json.dumps(value)}" for label, value in {**TARGET, **labels}.items())
    return f"{name}{{{pairs}}}"


def waits(*rates, kind="wakeup", priority="normal"):
    return {series("sched_runqueue_wait_seconds", kind=kind, priority=priority): Split(*rates)}


def cgroup(name, oncpu, throttled=0, culprits=None, threads=None, interrupted=None, instance="node1", **causes):
    """`threads` splits the cause kernel, and `interrupted` is a part of `oncpu`."""
    def split(metric, label, rates):
        return {series(f"sched_cgroup_{metric}_seconds_total", **{label: key}, **own): rate
                for key, rate in rates.items()}

    own = {"cgroup": name, "instance": instance}
    culprits, threads = culprits or {}, threads or {}
    causes = {"neighbor": sum(culprits.values()), "kernel": sum(threads.values()), "self": 0, "low_priority": 0,
              **causes}
    return {
        series("sched_cgroup_oncpu_seconds_total", **own): oncpu,
        series("sched_cgroup_throttled_seconds_total", **own): throttled,
        **split("wait_cause", "cause", causes), **split("wait_culprit", "culprit", culprits),
        **split("wait_kernel", "thread", threads), **split("interrupted", "by", interrupted or {}),
    }


def running_totals(rates):
    return list(itertools.accumulate(60 * (rate or 0) for rate in rates))


def histogram(selector, splits, storage):
    counts = list(zip(*map(running_totals, zip(*(split or Split() for split in splits)))))
    if storage != "classic":
        # At schema 2, bucket -40 ends at 2^-10 and bucket -28 at 2^-7.
        yield selector, ["{{" + f"schema:2 count:{a + b + c} offset:-40 buckets:[{a}{' 0' * 11} {b} {c}]" + "}}"
                         for a, b, c in counts]
    if storage != "native":
        yield selector.replace("{", "_count{", 1), map(sum, counts)
        for end, bound in enumerate(("0.0009765625", "0.0078125", "+Inf"), 1):
            yield selector.replace("{", f'_bucket{{le="{bound}",', 1), [sum(count[:end]) for count in counts]


def input_series(states, storage):
    """`states` has one state for each minute. A series is missing from the minutes whose state lacks it or has None.

    Prometheus marks a series stale when a scrape lacks it, and so does this for the gauges that come and go.
    """
    for selector in dict.fromkeys(itertools.chain(*states)):
        given = [state.get(selector) for state in states]
        if any(isinstance(value, Split) for value in given):
            stored = histogram(selector, given, storage)
        else:
            stored = [(selector, running_totals(given) if "_total{" in selector else given)]
        missing = "stale" if selector.startswith(PASSING_GAUGES) else "_"
        for name, values in stored:
            yield {"series": name,
                   "values": " ".join(missing if there is None else str(value) for there, value in zip(given, values))}
