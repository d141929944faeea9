"""Random series come back from every format, through parsers that are not ours, as exact arithmetic says."""

import bisect
import collections
import itertools
import os
import random
import re
import subprocess
import time
from fractions import Fraction

import pytest
from prometheus_client.openmetrics.parser import text_string_to_metric_families

from harness.paths import BUILD
from live.formats import parse_protobuf

PIECES = [b"a", b'"', b"\\", b"\n", b",", b"}", b" ", b"\xff", b"\xe6\x97", "é".encode(), "\ufffd".encode(), b"ff"]
INDEXES = range(-92, 66)
# The fourth power of each native bound, in ns.
BOUNDS = [10**36 * Fraction(2)**index for index in INDEXES]


def original(label):
    return re.sub(rb"\xef\xbf\xbd(..)", lambda escape: bytes.fromhex(escape[1].decode()), label.encode())


def native_buckets(histogram):
    indexes, at = [], 0
    for span in histogram.positive_span:
        indexes += range(at + span.offset, at := at + span.offset + span.length)
    counts = dict(zip(indexes, itertools.accumulate(histogram.positive_delta), strict=True))
    return +collections.Counter(counts | {INDEXES[0]: histogram.zero_count})


def test_series_survive_every_format():
    """Five seeds, and more for as long as SCHED_EXPORTER_FUZZ_SECONDS says."""
    deadline = time.monotonic() + int(os.environ.get("SCHED_EXPORTER_FUZZ_SECONDS", 0))
    for seed in itertools.takewhile(lambda seed: seed < 5 or time.monotonic() < deadline, itertools.count()):
        print("seed", seed)
        check_seed(seed)


def check_seed(seed):
    dice = random.Random(seed)
    series = {b"".join(dice.choices(PIECES, k=dice.randrange(6))):
              [int(2**dice.uniform(0, 50)) for _ in range(dice.choice((0, 1, 3, 200)))] for _ in range(40)}
    lines = "".join(label.hex() + "".join(f" {ns}" for ns in durations) + "\n" for label, durations in series.items())
    text, openmetrics, protobuf = (subprocess.check_output([BUILD / "tests/fuzz/encode", name], input=lines.encode())
                                   for name in ("text", "openmetrics", "protobuf"))
    assert re.sub(rb"(?m)^#.*\n", b"", text) == re.sub(rb"(?m)^#.*\n", b"", openmetrics)

    samples = [one for family in text_string_to_metric_families(openmetrics.decode()) for one in family.samples]
    assert len(samples) == len(series) * (27 + 3)
    for sample in samples:
        durations = series[original(sample.labels["name"])]
        if sample.name.endswith(("_sum", "_total")):
            assert sample.value == sum(durations) / 10**9
        else:
            assert sample.value == sum(ns <= float(sample.labels.get("le", "inf")) * 1e9 for ns in durations)

    metrics = parse_protobuf(protobuf)["h_seconds"].metric
    assert [original(metric.label[0].value) for metric in metrics] == list(series)
    for histogram, durations in zip((metric.histogram for metric in metrics), series.values()):
        assert (histogram.sample_count, histogram.sample_sum) == (len(durations), pytest.approx(sum(durations) / 1e9))
        assert [one.cumulative_count for one in histogram.bucket] == [
            sum(ns <= 2.0**power * 1e9 for ns in durations) for power in range(-20, 6)]
        assert histogram.zero_threshold == 2**(INDEXES[0] / 4)
        assert native_buckets(histogram) == collections.Counter(
            INDEXES[0] + bisect.bisect_left(BOUNDS, ns**4) for ns in durations)
