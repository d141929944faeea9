"""The files of this checkout, and running tools over them."""

import os
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from harness.paths import ROOT

FOREIGN = {".git", "__pycache__", ".pytest_cache", ".mypy_cache", "node_modules", "meson-private"}


def all_files():
    """Walks the tree, since git knows neither a new file nor an unpacked tarball."""
    for folder, children, names in os.walk(ROOT):
        is_build = "meson-private" in children
        children[:] = [] if is_build else sorted(set(children) - FOREIGN)
        if not is_build:
            yield from (Path(folder, name).relative_to(ROOT) for name in sorted(names))


def files_ending(*suffixes):
    return [path for path in all_files() if path.name.endswith(suffixes)]


def scripts_for(*interpreters):
    def first_line(path):
        with open(ROOT / path, errors="replace") as file:
            return file.readline().strip()

    return [path for path in all_files() if (line := first_line(path)).startswith("#!") and line.endswith(interpreters)]


def complaint(command, env=None, timeout=None):
    """Returns what a failed command printed, and nothing for one that passed."""
    done = subprocess.run(command, cwd=ROOT, env=os.environ | (env or {}), stdin=subprocess.DEVNULL, timeout=timeout,
                          stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, errors="replace")
    return f"{command[0]} exited with {done.returncode}:\n{done.stdout}" if done.returncode else ""


def check(*command, env=None):
    if output := complaint(command, env):
        pytest.fail(output, pytrace=False)


def check_in_parallel(jobs, run=complaint):
    assert jobs
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        if output := "".join(pool.map(run, jobs)):
            pytest.fail(output, pytrace=False)
