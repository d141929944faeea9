"""Compares what was released with what the working tree offers. Each side is a set of facts, and a fact is a tuple."""

import os
from pathlib import Path

import yaml

# BaseLoader keeps every scalar as text, so that a bound such as 1.0 is compared as it is spelt.
RELEASED = yaml.load(Path(__file__).with_name("released.yaml").read_text(), yaml.BaseLoader)


def lines(facts):
    return "".join(sorted(f"\n  {' '.join(fact)}" for fact in facts))


def check_kept(released, offered):
    """Additions pass, except when a release is being recorded."""
    assert released, "released.yaml records nothing of this kind"
    problems = f"\nreleased, but no longer offered:{lines(released - offered)}" if released - offered else ""
    if os.environ.get("SCHED_EXPORTER_RELEASE") and offered - released:
        problems += f"\noffered, but not yet in released.yaml:{lines(offered - released)}"
    if problems:
        raise AssertionError(problems)
