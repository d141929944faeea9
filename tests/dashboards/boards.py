"""The committed dashboards, and just enough of PromQL and of Grafana's variables to examine them."""

import json
import re
from typing import NamedTuple

from harness.paths import ROOT

FOLDER = ROOT / "dashboards"
BOARDS = {path.stem: json.loads(path.read_text()) for path in sorted(FOLDER.glob("*.json"))}
SELECTOR = re.compile(r"(\w+)\{([^}]*)\}")
DEFINITION = re.compile(r'\bMETRIC_(COUNTER|GAUGE|HISTOGRAM),\s*"(\w+)"')
# A metric named report_* only carries data to --report, and is never served.
EXPORTED = {name: kind for path in ROOT.glob("exporter/**/*.c") for kind, name in DEFINITION.findall(path.read_text())
            if not name.startswith("report_")}


class Query(NamedTuple):
    board: str
    panel: dict
    target: dict

    def __str__(self):
        return f"{self.board}: {self.panel['title']}: {self.target['legendFormat']}"


def panels(board):
    return [panel for panel in board["panels"] if panel["type"] != "row"]


def variables(board):
    return {variable["name"]: variable for variable in board["templating"]["list"]}


def queries(name):
    return [Query(name, panel, target) for panel in panels(BOARDS[name]) for target in panel["targets"]]


def names_in(expression):
    return {name for name, _ in SELECTOR.findall(expression)}


def fill(name, text, **chosen):
    """Each variable that is not chosen is set to All."""
    values = {key: variable.get("allValue") for key, variable in variables(BOARDS[name]).items()}
    values |= {"__rate_interval": "4s"} | chosen
    return re.sub(r"\$(\w+)", lambda match: values[match[1]], text)
