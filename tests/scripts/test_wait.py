"""The harness's wait_for explains a timeout."""

import pytest

from harness.metrics import Scrape
from harness.wait import wait_for


def test_a_timeout_shows_both_sides_of_the_comparison():
    scrape, reference = Scrape("waits_total 17\n"), 18
    with pytest.raises(TimeoutError, match=r"(?s)value\(waits_total\) -> 17\.0.*reference = 18"):
        wait_for(lambda: scrape.value("waits_total") >= reference, timeout=0)
