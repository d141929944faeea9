import pytest

from harness.exporter import Exporter


@pytest.fixture(scope="module")
def exporter(live):
    """One exporter at its defaults for a whole file."""
    with Exporter(live) as running:
        yield running
