"""Runs a staged scene past /summary and the shipped alerts, applies the cure, and measures the victim again."""

import contextlib
import json
import os
import re
import time
import urllib.parse
from typing import NamedTuple

from harness.prometheus import Prometheus, job, target_of
from harness.wait import wait_for
from incidents.node import make_rootfs
from incidents.stage import cpu_1_set_aside, start_exporter
from rules.cases import (FAST_BURN, INTERRUPTS, KERNEL, NEIGHBOR, NODE, REALTIME, SLOW_BURN, STARVED, STEAL, STORM,
                         THROTTLED)
from rules.shipped import shortened

# The alerts' windows are shortened to the same length.
WINDOW_SECONDS = 3
# A whole number of the scenes' periods.
CURED_SECONDS = 2
# It wants 80% of a CPU. CFS lets a much lighter one preempt a lone hog at once, so that it has no delay to cure.
TICKER = {"pause": 0.001, "busy": 0.004}
LIGHT = {"pause": 0.01, "busy": 0.0003}
# The causes of the findings that stand behind each alert about a cgroup.
CAUSES = {NEIGHBOR: {"neighbor"}, REALTIME: {"neighbor"}, KERNEL: {"kernel"}, INTERRUPTS: {"interrupt"},
          STEAL: {"steal"}, THROTTLED: {"quota", "shared_quota"}}
# The alerts that can fire without a finding, and the words of the note that then explains each.
NOTES = {FAST_BURN: "latency objective", SLOW_BURN: "latency objective", STORM: "Softirqs took"}
CULPRIT_IN_ALERT = (r" (?:The main (?:culprit|one) is (.*)|The largest part is from cgroups in (.*), such as .*|"
                    r"Of the others under that quota, (.*) spends the most)\.$")
STARVED_IN_ALERT = r" It is in (?:kernel\. Another, in (.*), has waited .*|(.*))\.$"


class Claim(NamedTuple):
    """What an alert says. It need not name a victim or a culprit."""
    alert: str
    victim: str | None
    culprit: str | None

    @classmethod
    def of(cls, alert):
        name, description = alert["labels"]["alertname"], alert["annotations"]["description"]
        starved = name == STARVED and re.search(STARVED_IN_ALERT, description)
        named = re.search(CULPRIT_IN_ALERT, description)
        culprit = named and next(filter(None, named.groups()))
        return cls(name, starved[starved.lastindex] if starved else alert["labels"].get("cgroup"), culprit)

    def is_borne_out_by(self, summary):
        if self.alert in NOTES and any(NOTES[self.alert] in note for note in summary["notes"]):
            return True
        if self.alert in (NODE, STARVED, *NOTES):
            return any(self.victim in (None, one["cgroup"]) for one in summary["findings"])
        return any(one["cgroup"] == self.victim and one["cause"] in CAUSES.get(self.alert, ())
                   and self.is_named_in(one) for one in summary["findings"])

    def is_named_in(self, finding):
        is_jobs = self.culprit and f"short-lived jobs in {os.path.basename(self.culprit)}" in finding["text"]
        return is_jobs or self.culprit in (None, *finding["culprits"])


class Clinic(contextlib.ExitStack):
    """An exporter on a guest's CPU 0, and a Prometheus that scrapes it."""

    def __init__(self, guest, folder):
        super().__init__()
        self.guest = guest
        self._folder = folder

    def open(self):
        self.enter_context(cpu_1_set_aside(self.guest))
        self.rootfs = make_rootfs(self.guest)
        self.exporter = self.enter_context(start_exporter(self.guest, f"--path.rootfs={self.rootfs}"))
        jobs = [job("sched_exporter", self.enter_context(target_of(self.exporter)))]
        self.prometheus = self.enter_context(Prometheus(3, jobs, shortened(self._folder), interval="1s"))
        self.prometheus.wait_for_scrapes(1)
        return self

    def get(self, path):
        response = self.exporter.request(path)
        assert response.status == 200, response
        return json.loads(response.body)

    def start(self, node):
        """Starts the loads in the order of their making, once each cgroup has its name."""
        paths = {load.flags["cgroup"].removeprefix(node.root.folder) for load in node.loads.values()}

        def are_named():
            missing = paths - {one.labels["path"] for one in self.exporter.scrape().series("sched_cgroup_info")}
            for path in missing:
                node.cgroups[path].run_briefly()
            return not missing

        wait_for(are_named, what="names", interval=0.3)
        for load in node.loads.values():
            load.start()

    def observe(self, seconds=WINDOW_SECONDS):
        """The summary of the first whole window from now on."""
        now = self.get("/history?seconds=1")["now_unix"]

        def covered():
            summary = self.get(f"/summary?seconds={seconds - 0.5}")
            return summary["to_unix"] - summary["seconds"] >= now and summary

        time.sleep(seconds)
        return wait_for(covered, what="a window that lies within the scene", interval=0.3)

    def diagnose(self, node, victim):
        """Starts the scene. Returns its summary, and the victim's delay meanwhile."""
        self.start(node)
        totals = victim.totals()
        summary, before = self.observe(), victim.delay_since(totals)
        self.check_no_alert_disagrees()
        return summary, before

    def claims(self, states=("pending", "firing")):
        return {Claim.of(alert) for alert in self.prometheus.api("alerts")["alerts"] if alert["state"] in states}

    def check_none_lasts(self, find_claims, what):
        """A shipped alert must hold for two windows. One about the last scene or a job that has ended does not."""
        lasting, deadline = find_claims(), time.monotonic() + 2 * WINDOW_SECONDS
        while lasting and time.monotonic() < deadline:
            time.sleep(0.3)
            lasting &= find_claims()
        assert not lasting, f"{what}: {lasting}\n{json.dumps(self.latest()['findings'], indent=1)}"

    def latest(self, **parameters):
        return self.get("/summary?" + urllib.parse.urlencode({"seconds": WINDOW_SECONDS - 0.5, **parameters}))

    def check_no_alert_disagrees(self):
        def unfounded():
            summary = self.latest()
            return {claim for claim in self.claims() if not claim.is_borne_out_by(summary)}

        self.check_none_lasts(unfounded, "alerts that the summary does not bear out")

    def check_not_a_victim(self, hog):
        self.check_none_lasts(lambda: {one for one in self.claims() if (one.alert, one.victim) == (NEIGHBOR, hog)},
                              "an alert for the hog")

    def check_alert_agrees(self, name, finding, culprits=None):
        """The alert fires for the finding's victim, and names one of `culprits`: by default the finding's first."""
        if culprits is None:
            culprits = finding["culprits"][:1] if name in CAUSES and finding["culprits"] else [None]
        wanted = {Claim(name, finding["cgroup"], culprit) for culprit in culprits}
        wait_for(lambda: wanted & self.claims(["firing"]), 15, f"one of {wanted}", interval=0.2)


def first_finding(summary, victim, cause, action, cgroups, culprits=(), mentions=()):
    """`victim` and `culprits` are names, and `cgroups` are paths."""
    assert summary["findings"], json.dumps(summary["cgroups"], indent=1)
    finding, shown = summary["findings"][0], json.dumps([summary["notes"], summary["findings"]], indent=1)
    assert (finding["cgroup"], finding["cause"], finding["cure"]["action"]) == (victim, cause, action), shown
    assert sorted(finding["culprits"]) == sorted(culprits), shown
    assert finding["cure"]["cgroups"] == list(cgroups), shown
    assert [word for word in mentions if word not in finding["text"]] == [], shown
    assert summary["level"] == finding["level"] != "ok", shown
    return finding


def measure_delay(victim):
    totals = victim.totals()
    time.sleep(CURED_SECONDS)
    return victim.delay_since(totals)


def check_cured(victim, before):
    """A busy host makes a guest's timers late, which adds to the delay. So a bad measurement is taken again."""
    # Requests that began before the cure are not its result.
    victim.finish_requests(victim.workload.flags.get("count", 1))
    after = []
    while len(after) < 3 and not (after and after[-1] <= before / 2):
        after.append(measure_delay(victim))
    figures = f"{before * 1e3:.2f} ms before the cure, and {', '.join(f'{one * 1e3:.2f}' for one in after)} ms after"
    print(f"{os.environ['PYTEST_CURRENT_TEST']}: {figures}")
    assert after[-1] <= before / 2, f"each request of {victim.cgroup.name} was delayed by {figures}"


def cure(node, finding, victim, before):
    node.paste(finding["cure"]["commands"])
    check_cured(victim, before)
