"""Eight scrapers at once, beside storms of forks in cgroups that come and go."""

import threading
from concurrent.futures import ThreadPoolExecutor

from harness.blame import CULPRIT, DEEP, check_causes_add_up
from harness.cgroups import Tree
from harness.exporter import Exporter


def scrape_until(exporter, stop, interval):
    earlier, n = exporter.scrape(), 0
    while not stop.wait(interval):
        now = exporter.scrape()
        now.check_consistent()
        now.check_not_below(earlier, may_vanish=True)
        check_causes_add_up(now)
        assert now.series(CULPRIT) and exporter.request("/stalls", headers={"Accept-Encoding": "gzip"}).status == 200
        earlier, n = now, n + 1
    return n


def storm(tree):
    return (f"for ((i = 1; ; i++)); do c={tree.folder}/job-$i.scope; mkdir $c; "
            "sh -c \"echo 0 >$c/cgroup.procs; for j in $(seq -s ' ' 30); do /bin/true & done; wait\"; "
            f"rmdir {tree.folder}/job-$((i - 4)).scope 2>/dev/null; sleep 0.5; done")


def soak(host, seconds, interval, stop=None):
    """Returns a scrape from each tenth of the time. Setting the event `stop` ends it early."""
    stop, samples = stop or threading.Event(), []
    # It stays root so that LeakSanitizer can trace it at its exit. A sanitizer's report changes the exit status.
    with Tree(host) as tree, Exporter(host, DEEP, "--cgroup.keep=3s", "--collector.hardirq", "--user=root",
                                      wrapper="env UBSAN_OPTIONS=halt_on_error=1") as exporter:
        with host.spawn(storm(tree)), ThreadPoolExecutor(8) as pool:
            scrapers = [pool.submit(scrape_until, exporter, stop, interval) for _ in range(8)]
            try:
                while len(samples) < 10 and not stop.wait(seconds / 10):
                    samples.append(exporter.scrape())
            finally:
                stop.set()
            assert 0 not in [scraper.result() for scraper in scrapers]
    return samples
