"""Which files `scripts/test quick` checks: those that differ from the upstream branch, or else from HEAD."""

import functools
import os
import re
import subprocess
from pathlib import Path

from harness.paths import ROOT
from lint.checkout import all_files, files_ending

# Set by `scripts/test quick` to the time at which it started, in seconds since the epoch.
QUICK_SINCE = int(os.environ.get("SCHED_EXPORTER_QUICK_SINCE", 0))


def git(*words):
    """Its output, or None if it failed. Naming the repository keeps git from finding one around an unpacked tarball."""
    try:
        return subprocess.run(["git", "--git-dir=.git", *words], cwd=ROOT, check=True, capture_output=True,
                              text=True).stdout
    except (FileNotFoundError, subprocess.CalledProcessError):
        return None


@functools.cache
def changed():
    """Includes uncommitted, untracked and deleted files. Outside git, every file counts as changed."""
    base = (git("merge-base", "HEAD", "@{upstream}") or "HEAD").strip()
    lists = [git("diff", "--name-only", "--no-renames", "-z", base, "--"),
             git("ls-files", "--others", "--exclude-standard", "-z")]
    if None in lists:
        return set(all_files())
    return {Path(name) for name in "".join(lists).split("\0") if name}


def selected(files, *settings):
    """Those of `files` to check: all of them, except in a quick run in which none of the `settings` files changed."""
    if not QUICK_SINCE or changed() & set(map(Path, settings)):
        return files
    return [path for path in files if path in changed()]


def includers():
    """The C files that include a changed file, directly or through other headers."""
    includes = {path: {Path(os.path.normpath(directory / name)) for directory in (Path(), path.parent)
                       for name in re.findall(r'^#include "(.+)"', (ROOT / path).read_text(errors="replace"), re.M)}
                for path in files_ending(".c", ".h")}
    found, latest = set(), changed()
    while latest := {path for path, headers in includes.items() if headers & latest} - found:
        found |= latest
    return found
