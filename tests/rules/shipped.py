"""The rule files as users get them."""

import re
import urllib.parse

import yaml

from harness.paths import ROOT

FILES = sorted((ROOT / "dashboards/rules").glob("*.yml"))
GROUPS = [group for file in FILES for group in yaml.safe_load(file.read_text())["groups"]]
RULES = [rule for group in GROUPS for rule in group["rules"]]
ALERTS = {rule["alert"]: rule for rule in RULES if "alert" in rule}


def board_of(alert):
    """The dashboard that shows an alert's trouble, and the labels that its link must set as variables."""
    node = ["cluster", "job", "instance"]
    if re.match("Sched(Service|RealtimeHog)", alert):
        return "service", [*node, "cgroup"]
    if re.match("SchedFunction", alert):
        return "functions", [*node, "probe"]
    return "exporter" if re.match("Sched(Exporter|Collector|Samples)", alert) else "node", node


def annotations(alert, description, labels, grafana="http://localhost:3000"):
    """What an alert with those labels must say."""
    board, names = board_of(alert)
    query = urllib.parse.urlencode({f"var-{name}": labels[name] for name in names if name in labels})
    link = f"{grafana}/d/sched-exporter-{board}?from=now-1h&to=now&{query}".rstrip("&")
    return {**ALERTS[alert]["annotations"], "description": description, "dashboard_url": link}


def shortened(folder):
    """Only the times change: the expressions and the thresholds are the shipped ones."""
    for file in FILES:
        text = re.sub(r"\[\d+[mhd]\]", "[3s]", file.read_text())
        text = re.sub(r"\[\d+[hd]:\d+m\]\) / \d+", "[3s:1s]) / 3", text)
        assert not re.search(r"\[\d+[mhd]", text)
        (folder / file.name).write_text(re.sub(r"\bfor: \w+", "for: 1s", text))
    return [folder / file.name for file in FILES]
