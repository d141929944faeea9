"""Formatters and linters have nothing to say. A quick run gives them only the files that changed."""

import subprocess
import time
from pathlib import Path

import pytest

from harness.paths import BUILD
from lint.changes import QUICK_SINCE, includers, selected
from lint.checkout import check, check_in_parallel, files_ending, scripts_for
from lint.tidy import can_check, tidy_complaint

# clang-tidy comes last in a quick run, and stops when the run is this old. After a long build it still gets a little.
QUICK_SECONDS, LEAST_TIDY_SECONDS = 50, 10

PYTHON = sorted({*files_ending(".py"), *scripts_for("python3")})
TYPED = [path for path in PYTHON if path.parts[0] != "tests"]
SHELL = sorted({*files_ending(".sh"), *scripts_for("/sh", " sh", "bash")})
PAGE = Path("exporter/commands/page")


def on(files):
    """Passes `files` to a test. A quick run leaves out a test that has none."""
    assert files or QUICK_SINCE, "found no file to check"
    return pytest.mark.parametrize("files", [files], ids=["changed" if QUICK_SINCE else "all"])


def sources_to_tidy():
    """The sources that changed come before those that only include a changed header."""
    sources = list(filter(can_check, files_ending(".c")))
    first = selected(sources, ".clang-tidy")
    return first + sorted(includers().intersection(sources).difference(first))


@on(selected(files_ending(".c", ".h"), ".clang-format"))
def test_clang_format(files):
    check("clang-format", "--dry-run", "--Werror", *files)


@on(selected(SHELL, "scripts/common.sh"))
def test_shellcheck(files):
    check("shellcheck", "--external-sources", *files)


@on(selected(PYTHON, ".flake8"))
def test_flake8(files):
    check("flake8", *files)


# A change to one module can break the types of another.
@on(selected(TYPED, *TYPED))
def test_mypy(files):
    check("mypy", "--strict", "--scripts-are-modules", f"--cache-dir={BUILD}/mypy", *files)


# The page's scripts share one scope, so they are checked together.
@on(selected([PAGE / "tsconfig.json"], *files_ending(".js", ".d.ts")))
def test_tsc(files):
    check("tsc", "--project", *files)


@on(sources_to_tidy())
def test_clang_tidy(files, record_property):
    deadline = max(QUICK_SINCE + QUICK_SECONDS, time.time() + LEAST_TIDY_SECONDS)

    def tidy_until_deadline(path):
        try:
            if (seconds_left := deadline - time.time()) > 0:
                return tidy_complaint(path, seconds_left)
        except subprocess.TimeoutExpired:
            pass
        record_property("left_out", str(path))
        return ""

    check_in_parallel(files, tidy_until_deadline if QUICK_SINCE else tidy_complaint)
