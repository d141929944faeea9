"""Builds with other compilers and options, each in a directory beside the main build."""

import contextlib
import fcntl
import functools
import json
import shlex
from pathlib import Path

from harness.machine import Host
from harness.paths import BUILD, ROOT
from lint.checkout import check

SANITIZERS = {"ASAN_OPTIONS": "detect_leaks=1", "UBSAN_OPTIONS": "halt_on_error=1:print_stacktrace=1"}


@functools.cache
def build(suffix, compiler, *options):
    with open(BUILD / f"{suffix}.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)  # tests that run side by side may want the same build
        return build_in(Path(f"{BUILD}-{suffix}"), compiler, options)


def build_in(directory, compiler, options):
    # Configuring takes seconds even when it changes nothing.
    configured = directory / "options.txt"
    if not (directory / "build.ninja").exists():
        check("meson", "setup", "-Dtests=true", "-Dwerror=true", *options, directory, ROOT, env={"CC": compiler})
    elif not configured.exists() or configured.read_text() != shlex.join(options):
        check("meson", "configure", *options, directory)
    configured.write_text(shlex.join(options))
    check("ninja", "-C", directory)
    return directory


def sanitized_build():
    """Under ASan and UBSan, and instrumented for libFuzzer."""
    return build("sanitize", "clang", "-Db_sanitize=address,undefined", "-Db_lundef=false",
                 "-Dc_args=-fsanitize=fuzzer-no-link")


def thread_sanitized_build():
    return build("tsan", "clang", "-Db_sanitize=thread", "-Db_lundef=false",
                 f"-Dc_link_args={ROOT}/tests/lint/clocklock.c")


@contextlib.contextmanager
def host_running(directory):
    """The host, on which the exporter is that of another build."""
    with contextlib.closing(Host()) as host:
        usual = host.program
        host.program = lambda name: f"{directory}/{name}" if name == "sched_exporter" else usual(name)
        yield host


def unit_tests(directory):
    """Maps the name of each C unit test in a build to its command."""
    return {test["name"]: test["cmd"] for test in json.loads((directory / "meson-info/intro-tests.json").read_text())}
