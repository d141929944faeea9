"""Routes, methods and connections."""

import contextlib
import gzip
import re
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness.exporter import Exporter
from harness.metrics import Scrape
from live.formats import TEXT

ROUTES = ("/metrics", "/", "/-/healthy", "/-/ready")
SIGNATURES = {"sched": "sched_context_switches_total", "softirq": "sched_softirqs_total"}


def exchange(exporter, request):
    """Every byte of the answer, which http.client would tidy up."""
    with exporter.machine.connect(exporter.port) as connection, connection.makefile("rb") as answer:
        connection.sendall(request.encode())
        return answer.read()


def collectors_in(scrape):
    with_metrics = {collector for collector, name in SIGNATURES.items() if name in scrape.names()}
    reported = {series.labels["collector"] for series in scrape.series("sched_exporter_collector_success")}
    assert with_metrics == reported & SIGNATURES.keys()
    return with_metrics


@pytest.mark.parametrize("path", ["/-/healthy", "/-/ready"])
def test_health_and_readiness(exporter, path):
    response = exporter.request(path)
    assert (response.status, response.headers.get_content_type()) == (200, "text/plain")


def test_the_index_links_to_the_metrics(exporter):
    response = exporter.request("/")
    assert (response.status, response.headers["Content-Type"]) == (200, "text/html; charset=utf-8")
    assert b'href="/metrics"' in response.body


@pytest.mark.parametrize("path", ["/nothing", "/metrics/", "/metricsx", "/METRICS", "/-/", "/-/ready/more"])
def test_other_paths_are_not_found(exporter, path):
    assert exporter.request(path).status == 404


@pytest.mark.parametrize("method", ["POST", "PUT", "DELETE"])
def test_other_methods_are_not_allowed(exporter, method):
    for path in ROUTES:
        response = exporter.request(path, method, body=b"ignored")
        assert (response.status, response.headers["Allow"]) == (405, "GET, HEAD")


@pytest.mark.parametrize("path", ROUTES)
def test_head_has_the_headers_of_get_and_no_body(exporter, path):
    answer = exchange(exporter, f"HEAD {path} HTTP/1.1\r\nHost: test\r\nConnection: close\r\n\r\n").decode()
    head, body = answer.split("\r\n\r\n", 1)
    assert head.startswith("HTTP/1.1 200 ")
    assert f"Content-Type: {exporter.request(path).headers['Content-Type']}" in head.split("\r\n")
    assert re.search(r"\r\nContent-Length: [1-9]", head)
    assert body == ""


def test_one_connection_serves_many_requests_even_after_errors(exporter):
    steps = [("GET", "/metrics", None, 200), ("HEAD", "/metrics", None, 200), ("GET", "/nothing", None, 404),
             ("POST", "/metrics", b"x" * 4096, 405), ("GET", "/metrics?collect[]=nothing", None, 400)]
    with contextlib.closing(exporter.connection()) as connection:
        for method, path, body, status in steps * 2:
            connection.request(method, path, body)
            response = connection.getresponse()
            response.read()
            assert (response.status, response.will_close) == (status, False)


def test_http_1_0_is_served(exporter):
    head, body = exchange(exporter, "GET /metrics HTTP/1.0\r\n\r\n").decode().split("\r\n\r\n", 1)
    assert head.split()[1] == "200"
    assert collectors_in(Scrape(body)) == {"sched", "softirq"}


def test_accept_may_span_header_lines(exporter):
    answer = exchange(exporter, "GET /metrics HTTP/1.0\r\nAccept: text/plain;q=0.1\r\n"
                                "accept: application/openmetrics-text\r\nAccept: text/html\r\n\r\n")
    assert answer.endswith(b"# EOF\n")


def test_caches_are_told_what_the_answer_depends_on(exporter):
    assert exporter.request("/metrics").headers["Vary"] == "Accept, Accept-Encoding"


def test_an_unfinished_request_does_not_hold_up_a_scrape(exporter):
    with exporter.machine.connect(exporter.port) as slow:
        slow.sendall(b"GET /metrics HTTP/1.1\r\n")
        assert exporter.request("/metrics").status == 200
        # Had the scrape waited for this request's deadline, the connection would be closed by now.
        slow.sendall(b"Host: test\r\n\r\n")
        assert slow.recv(12).endswith(b" 200")


def test_scrapers_that_hang_up_early_do_no_harm(exporter):
    for _ in range(10):
        with exporter.machine.connect(exporter.port) as connection:
            connection.sendall(b"GET /metrics HTTP/1.1\r\nHost: test\r\n\r\n")
    assert exporter.request("/metrics").status == 200


def test_parallel_scrapers_each_get_whole_and_rising_answers(exporter):
    def scrape_repeatedly(_):
        earlier = exporter.scrape()
        for _ in range(4):
            response = exporter.request("/metrics", headers={"Accept-Encoding": "gzip"})
            assert response.headers["Content-Type"] == TEXT
            scrape = Scrape(gzip.decompress(response.body).decode())
            scrape.check_consistent()
            scrape.check_not_below(earlier)
            earlier = scrape

    with ThreadPoolExecutor(6) as pool:
        list(pool.map(scrape_repeatedly, range(6)))


@pytest.mark.parametrize("query, expected", [
    ("collect[]=sched", {"sched"}),
    ("collect%5B%5D=softirq", {"softirq"}),
    ("collect[]=sched&collect[]=softirq", {"sched", "softirq"}),
    ("collect[]=sched&collect[]=sched", {"sched"}),
    ("exclude[]=sched", {"softirq"}),
    ("exclude%5B%5D=sched&exclude%5B%5D=softirq", set()),
    ("exclude[]=nothing", {"sched", "softirq"}),
    ("other=sched&bare", {"sched", "softirq"}),
])
def test_a_query_chooses_collectors(exporter, query, expected):
    scrape = exporter.scrape(f"/metrics?{query}")
    assert collectors_in(scrape) == expected
    assert scrape.value("sched_exporter_build_info") == 1


@pytest.mark.parametrize("query, complaint", [
    ("collect[]=nothing", "'nothing' is unknown"),
    ("collect[]=sched&collect[]=nothing", "'nothing' is unknown"),
    ("collect[]", "'' is unknown"),
    ("collect[]=sched&exclude[]=softirq", "do not go together"),
    pytest.param("&".join(["collect[]=sched"] * 100), "query parameters", id="too many"),
])
def test_a_bad_query_is_refused_with_the_reason(exporter, query, complaint):
    response = exporter.request(f"/metrics?{query}")
    assert (response.status, response.headers.get_content_type()) == (400, "text/plain")
    assert complaint in response.body.decode()


def test_collecting_from_a_collector_that_is_off_is_refused(live):
    with Exporter(live, "--no-collector.softirq") as exporter:
        response = exporter.request("/metrics?collect[]=softirq")
    assert response.status == 400
    assert b"switched off" in response.body
