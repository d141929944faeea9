"""Runs a staged scene past /summary and the shipped alerts, applies the cure, and measures the victim again."""

import contextlib
import json
import os
import time

from harness.prometheus import Prometheus, job, target_of
from harness.wait import wait_for
from incidents.node import make_rootfs
from incidents.stage import cpu_1_set_aside, start_exporter
from rules.shipped import shortened

# The alerts' windows are shortened to the same length.
WINDOW_SECONDS = 3
# A whole number of the scenes' periods.
CURED_SECONDS = 2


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
        return self.observe(), victim.delay_since(totals)

    def firing(self):
        return [alert for alert in self.prometheus.api("alerts")["alerts"] if alert["state"] == "firing"]

    def check_alert_agrees(self, name, finding, names_culprit=True):
        ending = f" The main culprit is {finding['culprits'][0]}." if names_culprit else ""
        wait_for(lambda: [one for one in self.firing() if one["labels"]["alertname"] == name
                          and one["labels"]["cgroup"] == finding["cgroup"]
                          and one["annotations"]["description"].endswith(ending)],
                 15, f"{name} for {finding['cgroup']}.{ending}", interval=0.2)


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


def check_cured(victim, before):
    """A busy host makes a guest's timers late, which adds to the delay. So a bad measurement is taken again."""
    # Requests that began before the cure are not its result.
    victim.finish_requests(victim.workload.flags.get("count", 1))
    after = []
    while len(after) < 3 and not (after and after[-1] <= before / 2):
        totals = victim.totals()
        time.sleep(CURED_SECONDS)
        after.append(victim.delay_since(totals))
    figures = f"{before * 1e3:.2f} ms before the cure, and {', '.join(f'{one * 1e3:.2f}' for one in after)} ms after"
    print(f"{os.environ['PYTEST_CURRENT_TEST']}: {figures}")
    assert after[-1] <= before / 2, f"each request of {victim.cgroup.name} was delayed by {figures}"


def cure(node, finding, victim, before):
    node.paste(finding["cure"]["commands"])
    check_cured(victim, before)
