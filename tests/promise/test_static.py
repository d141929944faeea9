"""The released flags, rules, dashboards and chart values. No exporter serves here, so this file is quick."""

import json
import re
import subprocess

import yaml

from harness.paths import ROOT, built_program
from promise.record import RELEASED, check_kept

CHART = ROOT / "packaging/helm/sched-exporter"
HELP_ENTRY = re.compile(r"^  (--[\w.-]+)(?:=(\S+))?\n((?: {3,}.*\n)+)", re.M)


def run(*words):
    return subprocess.run([built_program("sched_exporter"), *words], capture_output=True, text=True, timeout=60)


def flag_facts(name, flag):
    yield (name,)
    yield from ((name, key, flag[key]) for key in ("default", "repeatable") if key in flag)
    yield from ((name, "choice", choice) for choice in flag.get("choices", ()))


def test_help_has_each_flag_with_its_default_and_choices():
    released = {fact for name, flag in RELEASED["flags"].items() for fact in flag_facts(name, flag)}
    offered = set()
    for name, placeholder, text in HELP_ENTRY.findall(run("--help").stdout):
        flag = {"choices": placeholder.split("|") if placeholder.islower() else ()}
        # test_live.py sees which collectors run by default.
        if (default := re.search(r"\(default: ([^,)]+)", text)) and not name.startswith("--collector."):
            flag["default"] = default[1]
        if "Repeatable" in text:
            flag["repeatable"] = "yes"
        offered.update(flag_facts(name, flag))
    check_kept(released | {(f"--collector.{name}",) for name in RELEASED["collectors"]}, offered)


def command_lines():
    for name, flag in RELEASED["flags"].items():
        values, beside = flag.get("choices") or flag.get("accepts"), flag.get("beside", ())
        if not values:
            yield (name, *beside)
            continue
        yield (name, values[0], *beside)
        given = [f"{name}={value}" for value in values]
        yield from [(*given, *beside)] if "repeatable" in flag else ((one, *beside) for one in given)
    yield from ((f"--{prefix}collector.{name}",) for name in RELEASED["collectors"] for prefix in ("", "no-"))


def test_each_flag_is_accepted():
    # The whole command line is checked before --version ends the run.
    assert run("--no-such-flag", "--version").returncode != 0
    released = set(command_lines())
    check_kept(released, {words for words in released if run(*words, "--version").returncode == 0})


def test_short_flags_mean_the_same():
    for short, long in RELEASED["short_flags"].items():
        result = run(short)
        assert (result.returncode, result.stdout) == (0, run(long).stdout), short


def test_rules_keep_their_names_and_files():
    released = {(file, kind, name) for file, kinds in RELEASED["rules"].items()
                for kind, names in kinds.items() for name in names}
    offered = {(file.name, kind, rule[kind]) for file in (ROOT / "dashboards/rules").glob("*.yml")
               for group in yaml.safe_load(file.read_text())["groups"]
               for rule in group["rules"] for kind in ("record", "alert") if kind in rule}
    check_kept(released, offered)


def test_dashboards_keep_their_uids_and_files():
    offered = {(file.name, json.loads(file.read_text())["uid"]) for file in (ROOT / "dashboards").glob("*.json")}
    check_kept(set(RELEASED["dashboards"].items()), offered)


def key_paths(values, prefix=""):
    for key, value in values.items():
        yield prefix + key
        if isinstance(value, dict):
            yield from key_paths(value, f"{prefix}{key}.")


def test_the_chart_keeps_its_values():
    released = set(RELEASED["chart_values"])
    offered = set(key_paths(yaml.safe_load((CHART / "values.yaml").read_text())))
    parents = {path for path in offered if any(leaf.startswith(f"{path}.") for leaf in released)}
    check_kept({(path,) for path in released}, {(path,) for path in offered - parents})


def test_the_templates_read_each_value():
    """A template reads a value by its name, or as part of a whole map that it reads."""
    text = "".join(file.read_text() for file in (CHART / "templates").iterdir())
    actions = re.findall(r"\{\{(?!-? ?/\*)(.*?)\}\}", text, re.S)
    read = {path for action in actions for path in re.findall(r"\.Values\.([\w.]+)", action)}
    released = {(path,) for path in RELEASED["chart_values"]}
    check_kept(released, {(path,) for (path,) in released if any(f"{path}.".startswith(f"{one}.") for one in read)})
