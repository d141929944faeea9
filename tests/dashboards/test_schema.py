"""The JSON fits the types in Grafana's own packages."""

import fcntl
import hashlib
import json
import shutil
import subprocess
from pathlib import Path

import pytest

from dashboards.boards import BOARDS
from harness.paths import CACHE

SOURCES = sorted(path for path in Path(__file__).with_name("schema").iterdir() if path.is_file())
# Maps a word of the complaint to good text and its bad replacement.
FAULTS = {
    "graphTooltip": ('"graphTooltip": 1', '"graphTooltip": 7'),
    "templating": ('"refresh": 2', '"refresh": "always"'),
    "keepTime": ('"keepTime"', '"keepsTime"'),
    "collapsed": ('"collapsed": false', '"collapsed": "no"'),
    "gridPos": ('"w": 12', '"w": "12"'),
    "thresholds": ('"absolute"', '"relative"'),
    "stat.options": ('"graphMode": "none"', '"graphMode": "off"'),
    "timeseries.options": ('"placement": "bottom"', '"placement": "under"'),
    "timeseries.custom": ('"type": "log"', '"type": "logarithmic"'),
    "heatmap.options": ('"layout": "le"', '"layout": "lt"'),
    "unknown unit": ('"percentunit"', '"ratio"'),
    "unknown type": ('"timeseries"', '"graph"'),
}
each_grafana = pytest.mark.parametrize("major", ["10", "12"])


def installed():
    """The folder with the packages and the schemas made from them, which lasts until a source changes."""
    digest = hashlib.sha256(b"".join(path.read_bytes() for path in SOURCES)).hexdigest()
    folder = CACHE / f"grafana-schema-{digest[:12]}"
    CACHE.mkdir(parents=True, exist_ok=True)
    with open(CACHE / "grafana-schema.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not folder.exists():
            partial = folder.with_suffix(".partial")
            partial.mkdir(exist_ok=True)
            for path in SOURCES:
                shutil.copy(path, partial)
            subprocess.run(["npm", "ci", "--ignore-scripts", "--no-audit", "--no-fund"], cwd=partial, check=True)
            subprocess.run(["node", "generate.js"], cwd=partial, check=True)
            partial.rename(folder)
    return folder


@pytest.fixture(scope="module")
def complaints():
    planted = {word: json.loads(json.dumps(BOARDS["node"]).replace(*change)) for word, change in FAULTS.items()}
    return json.loads(subprocess.check_output(["node", "validate.js"], cwd=installed(), text=True,
                                              input=json.dumps(BOARDS | planted)))


@each_grafana
@pytest.mark.parametrize("name", BOARDS)
def test_a_dashboard_is_valid(complaints, name, major):
    assert complaints[major][name] == []


@each_grafana
@pytest.mark.parametrize("word", FAULTS)
def test_a_planted_fault_is_found(complaints, word, major):
    assert any(word in complaint for complaint in complaints[major][word])
