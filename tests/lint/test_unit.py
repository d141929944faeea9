"""The C unit tests in tests/unit pass."""

import pytest

from harness.paths import BUILD
from lint.builds import unit_tests
from lint.checkout import check


def test_the_build_has_unit_tests():
    assert unit_tests(BUILD), f"configure {BUILD} with -Dtests=true"


@pytest.mark.parametrize("name", unit_tests(BUILD))
def test_unit(name):
    check(*unit_tests(BUILD)[name])
