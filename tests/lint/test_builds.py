"""Both compilers build without a warning, and the C unit tests pass under sanitizers."""

import pytest

from harness.paths import BUILD
from lint.builds import SANITIZERS, build, sanitized_build, unit_tests
from lint.checkout import check


@pytest.fixture(scope="module")
def sanitized():
    return sanitized_build()


def test_gcc_builds_without_warnings():
    check(build("gcc", "gcc") / "sched_exporter", "--version")


def test_clang_builds_without_warnings(sanitized):
    check(sanitized / "sched_exporter", "--version", env=SANITIZERS)


@pytest.mark.parametrize("name", unit_tests(BUILD))
def test_unit_under_sanitizers(sanitized, name):
    check(*unit_tests(sanitized)[name], env=SANITIZERS)
