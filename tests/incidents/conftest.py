import pytest

from incidents.stage import Services, cpu_1_set_aside, start_exporter


@pytest.fixture(scope="module")
def tree(guest):
    with cpu_1_set_aside(guest), Services(guest) as made:
        made.enable_cpu_controller()
        yield made
    guest.write(f"{made.mount}/cgroup.subtree_control", "-cpu")


@pytest.fixture(scope="module")
def exporter(guest, tree):
    """One exporter on CPU 0 for a whole file, since a start is slow under emulation."""
    with start_exporter(guest) as running:
        yield running
