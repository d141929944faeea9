"""The shortest path through the whole product, which `scripts/test quick` runs."""

from harness.tolerance import fewest_samples
from harness.workload import measure


def test_a_scrape_is_consistent_and_has_the_waits_of_a_sleeper(live, exporter):
    growth, sleeper = measure(exporter, "sleep", count=50, seconds=0.002)
    growth.check_consistent()
    assert {one.value for one in growth.series("sched_exporter_collector_success")} == {1}
    wakeups = growth.value("sched_runqueue_wait_seconds_count", kind="wakeup")
    assert wakeups >= fewest_samples(live, sleeper.voluntary_switches) > 0
