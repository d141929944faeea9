"""The rule files as users get them."""

import re

import yaml

from harness.paths import ROOT

FILES = sorted((ROOT / "dashboards/rules").glob("*.yml"))
GROUPS = [group for file in FILES for group in yaml.safe_load(file.read_text())["groups"]]
RULES = [rule for group in GROUPS for rule in group["rules"]]
ALERTS = {rule["alert"]: rule for rule in RULES if "alert" in rule}


def shortened(folder):
    """Only the times change: the expressions and the thresholds are the shipped ones."""
    for file in FILES:
        text = re.sub(r"\[\d+[mhd]\]", "[3s]", file.read_text())
        (folder / file.name).write_text(re.sub(r"\bfor: \w+", "for: 1s", text))
    return [folder / file.name for file in FILES]
