"""Real Prometheus servers scrape the exporter and store what it means."""

import contextlib

import pytest

from harness.exporter import Exporter
from harness.prometheus import MAJORS, Prometheus, job, target_of

HISTOGRAMS = ("sched_runqueue_wait_seconds", "sched_oncpu_seconds", "sched_offcpu_seconds",
              "sched_softirq_duration_seconds")
ONE_MS = "0.0009765625"


@pytest.fixture(scope="module")
def servers(live, exporter):
    """Maps a major version, and whether it stores native histograms, to a server that has scraped twice."""
    with contextlib.ExitStack() as stack:
        target = stack.enter_context(target_of(exporter))
        classic_only = stack.enter_context(target_of(stack.enter_context(Exporter(live, "--no-native-histograms"))))
        classic = [job("default", target), job("softirq", target, params={"collect[]": ["softirq"]})]
        native = [job("default", target), job("classic_only", classic_only)]
        jobs = {
            (2, False): classic,
            (2, True): native,
            (3, False): [*classic, job("text", target, scrape_protocols=["PrometheusText0.0.4"])],
            (3, True): [*native, job("both", target, always_scrape_classic_histograms=True)],
        }
        started = {(major, is_native): stack.enter_context(Prometheus(major, its_jobs, native=is_native))
                   for (major, is_native), its_jobs in jobs.items()}
        for server in started.values():
            server.wait_for_scrapes()
        yield started


def settled_time(server, job_name):
    """The time of a scrape that is stored whole, so that several queries see the same one."""
    return server.value(f'timestamp(up{{job="{job_name}"}})')


@pytest.mark.parametrize("native", [False, True], ids=["classic", "native"])
@pytest.mark.parametrize("major", MAJORS)
def test_counters_rise_and_nothing_is_rejected(servers, major, native):
    server = servers[major, native]
    assert server.value('rate(sched_context_switches_total{job="default"}[1m])') > 0
    assert server.value('sum(resets(sched_softirqs_total[1m]))') == 0
    assert server.value("min(sched_exporter_collector_success)") == 1
    assert "Error on ingesting" not in server.log


@pytest.mark.parametrize("major", MAJORS)
def test_classic_quantiles(servers, major):
    server = servers[major, False]
    rates = 'sum by (le) (rate(sched_runqueue_wait_seconds_bucket{job="default"}[1m]))'
    assert 0 < server.value(f"histogram_quantile(0.5, {rates})") < 1
    assert server.value(f'sum(sched_runqueue_wait_seconds_bucket{{job="default", le="{ONE_MS}"}})') > 0


@pytest.mark.parametrize("name", HISTOGRAMS)
@pytest.mark.parametrize("major", MAJORS)
def test_native_quantiles(servers, major, name):
    assert 0 < servers[major, True].value(f'histogram_quantile(0.5, sum(rate({name}{{job="default"}}[1m])))') < 32


@pytest.mark.parametrize("name", HISTOGRAMS)
def test_prometheus_3_stores_native_and_classic_alike(servers, name):
    server = servers[3, True]
    at = settled_time(server, "both")
    native = f'{name}{{job="both"}}'
    counts = server.values(f'{name}_count{{job="both"}}', time=at)
    assert sum(counts.values()) > 0
    assert server.values(f"histogram_count({native})", time=at) == counts
    assert server.values(f"histogram_sum({native})", time=at) == server.values(f'{name}_sum{{job="both"}}', time=at)

    share = server.value(f"histogram_fraction(0, {ONE_MS}, sum({native}))", time=at)
    below = server.value(f'sum({name}_bucket{{job="both", le="{ONE_MS}"}})', time=at)
    assert share * sum(counts.values()) == pytest.approx(below)


@pytest.mark.parametrize("major", MAJORS)
def test_no_native_histograms_gives_a_native_server_classic_ones(servers, major):
    server = servers[major, True]
    assert server.query('sched_oncpu_seconds{job="classic_only"}') == []
    assert server.value('sum(sched_oncpu_seconds_bucket{job="classic_only", le="+Inf"})') > 0


def test_series_survive_a_change_of_format_or_server(servers):
    def bounds(major, native, job_name):
        return set(servers[major, native].values(f'count by (le) (sched_oncpu_seconds_bucket{{job="{job_name}"}})'))

    stored = bounds(2, False, "default")
    assert len(stored) == 27
    assert stored == bounds(3, False, "default") == bounds(3, False, "text") == bounds(3, True, "both")


@pytest.mark.parametrize("major", MAJORS)
def test_a_job_can_choose_its_collectors(servers, major):
    server = servers[major, False]
    assert server.query('sched_softirqs_total{job="softirq"}')
    assert server.query('sched_context_switches_total{job="softirq"}') == []


@pytest.mark.parametrize("major", MAJORS)
def test_openmetrics_types_reach_the_server(servers, major):
    metadata = servers[major, False].api("metadata")
    assert metadata["sched_runqueue_wait_seconds"][0]["type"] == "histogram"
    assert metadata["sched_context_switches"][0]["type"] == "counter"
    assert metadata["sched_runqueue_longest_wait_seconds"][0]["type"] == "gauge"
