"""promtool runs the shipped rules on made-up nodes, and each alert comes with what an operator needs."""

import functools
import json
import re
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness.passed import unless_passed_before
from harness.paths import ROOT
from harness.prometheus import MAJORS, promtool
from rules.cases import CASES, HEALTHY, LONG_CASES
from rules.node import STORAGES, input_series, series, waits
from rules.shipped import ALERTS, FILES, GROUPS, RULES, annotations

# promtool 2.42 cannot read native input. test_neighbor.py covers that pair on a real server.
RUNS = [(2, "classic"), *((3, storage) for storage in STORAGES)]
DOC = (ROOT / "docs/alerts.md").read_text()


def promtool_test(case, storage, healthy):
    states = [{**healthy, **changes} for minutes, changes in case.phases for _ in range(minutes)]
    end = f"{len(states) - 1}m"
    expected = {alert: [] for alert in ALERTS}
    counted = []
    for alert, description, labels in case.fires:
        if description is None:
            del expected[alert]
            counted.append({"expr": f'count(ALERTS{{alertname="{alert}", alertstate="firing"}})', "eval_time": end,
                            "exp_samples": [{"labels": "{}", "value": 1}]})
            continue
        expected[alert].append({"exp_labels": {**labels, **ALERTS[alert]["labels"]},
                                "exp_annotations": annotations(alert, description, labels)})
    return {"name": case.name, "interval": "1m", "input_series": list(input_series(states, storage)),
            "promql_expr_test": counted,
            "alert_rule_test": [{"alertname": alert, "eval_time": end, "exp_alerts": alerts}
                                for alert, alerts in expected.items()]}


def complaint(directory, major, storage):
    objective = [file for file in FILES if file.stem.endswith("_slo")]
    return (complaint_about(directory, major, storage, FILES, CASES, HEALTHY, "1m")
            + complaint_about(directory, major, storage, objective, LONG_CASES, waits(1000), "5m"))


def complaint_about(directory, major, storage, files, cases, healthy, interval):
    """What promtool objects to, or nothing. It needs many seconds of CPU, so a passed input is not run again."""
    def run():
        file = directory / f"{major}-{storage}.yml"
        file.write_text(json.dumps({"rule_files": list(map(str, files)), **tests}))
        result = promtool(major, "test", "rules", file, timeout=None)
        return "" if result.returncode == 0 and "SUCCESS" in result.stdout else f"promtool failed:\n{result.stdout}"

    tests = {"evaluation_interval": interval, "group_eval_order": [group["name"] for group in GROUPS],
             "tests": [promtool_test(case, storage, healthy) for case in cases]}
    inputs = [promtool(major, "--version").stdout, json.dumps(tests), *(file.read_text() for file in files)]
    return unless_passed_before("promtool", [text.encode() for text in inputs], run)


@pytest.fixture(scope="module")
def complaints(request, tmp_path_factory):
    """For the runs that are selected, side by side."""
    runs = [(item.callspec.params["major"], item.callspec.params["storage"]) for item in request.session.items
            if item.originalname == test_each_case_fires_its_alerts_and_no_others.__name__]
    with ThreadPoolExecutor() as pool:
        return dict(zip(runs, pool.map(functools.partial(complaint, tmp_path_factory.mktemp("rules")), *zip(*runs))))


@pytest.mark.parametrize("major, storage", RUNS)
def test_each_case_fires_its_alerts_and_no_others(complaints, major, storage):
    assert not complaints[major, storage], complaints[major, storage]


@pytest.mark.parametrize("major", MAJORS)
def test_files_load(major):
    result = promtool(major, "check", "rules", "--lint-fatal", *FILES)
    assert result.returncode == 0 and result.stdout.count("SUCCESS") == len(FILES) > 0, result.stdout


@pytest.mark.parametrize("alert", ALERTS)
def test_alert_has_cases_a_severity_and_a_runbook(alert):
    cases = CASES + LONG_CASES
    assert any(firing.alert == alert for case in cases for firing in case.fires)
    assert any(alert in case.quiet and alert not in {firing.alert for firing in case.fires} for case in cases)
    severity = ALERTS[alert]["labels"]["severity"]
    assert severity in ("critical", "warning", "info")
    assert f"| [{alert}](#{alert.lower()}) | {severity} | {ALERTS[alert]['for']} |" in DOC
    assert ALERTS[alert]["annotations"]["runbook"] == f"docs/alerts.md#{alert.lower()}"
    assert ALERTS[alert]["annotations"]["runbook_url"].endswith(f"/docs/alerts.md#{alert.lower()}")
    section = re.search(rf"^### {alert}\n(.*?)(?=^#|\Z)", DOC, re.M | re.S)
    assert section, "no runbook"
    assert re.match(r"\n```sh\ncurl .*NODE/summary", section[1]), "a runbook begins with the request to make"
    assert re.findall(r"^- \*\*(\w+)\.\*\* \S", section[1], re.M) == ["Meaning", "Impact", "Diagnosis", "Mitigation"]


def test_a_harmless_case_pages_nobody():
    harmless = ("a quiet node", "a nice-19 job", "a BestEffort pod", "a pod at its own")
    cases = [case for case in CASES if case.name.startswith(harmless)]
    assert len(cases) == len(harmless)
    assert {ALERTS[firing.alert]["labels"]["severity"] for case in cases for firing in case.fires} == {"info"}


def test_each_setting_is_used_and_documented_with_its_default():
    settings = {rule["record"]: value[1] for rule in RULES if (value := re.fullmatch(r"vector\((.*)\)", rule["expr"]))}
    assert set(settings) == {name for rule in RULES for name in re.findall(r"scalar\((?:max\()?(.*?)\)", rule["expr"])}
    assert settings == dict(re.findall(r"`(sched:\S+)` \(([\d.]+)\)", DOC))


def test_only_the_rules_on_up_name_the_job():
    assert [rule.get("record") for rule in RULES if re.search(r"\bjob\s*[=!]", rule["expr"])] == [
        "instance:sched_exporter:up", "cluster:sched_exporter_targets:count"]


def test_no_rule_calculates_with_a_recorded_and_a_scraped_series():
    """vmalert shows a rule only the earlier results of other rules, so the two would be from different instants."""
    parts = [part for rule in RULES
             for part in re.split(r"\b(?:and|unless) on \(", re.sub(r"scalar\(.*?\)", "", rule["expr"]))]
    assert [part for part in parts if re.search(r"\w:sched_", part) and re.search(r"(?<![\w:])sched_", part)] == []


def test_a_second_copy_of_each_threshold_silences_nothing(tmp_path):
    copies = {series(rule["record"]): float(value[1]) for rule in RULES
              if (value := re.fullmatch(r"vector\((.*)\)", rule["expr"]))}
    # One case for each alert that fires within 20 minutes.
    cases = {firing.alert: case for case in CASES for firing in case.fires if case.phases[0][0] < 20}
    assert not complaint_about(tmp_path, 3, "classic", FILES, cases.values(), HEALTHY | copies, "1m")
