"""Builds PromQL. A query on a histogram tries the native form and then the classic one, so either may be stored."""

from dataclasses import dataclass

# Every histogram has these two bucket bounds, so the share of samples above them needs no interpolation.
ONE_MS = "0.0009765625"
EIGHT_MS = "0.0078125"


def grouped(function: str, by: str, expression: str) -> str:
    return f"{function} by ({by}) ({expression})" if by else f"{function}({expression})"


def top(expression: str) -> str:
    return f"topk(10, {expression})"


def either(native: str, classic: str) -> str:
    return f"({native} or {classic})"


@dataclass(frozen=True)
class Metric:
    """`having` has the form "on (LABELS) SELECTOR", and keeps only the series that match one of the selector's."""

    name: str
    matchers: str = ""
    having: str = ""

    def select(self, suffix: str = "", extra: str = "") -> str:
        matchers = filter(None, ('job=~"$job", instance=~"$instance"', self.matchers, extra))
        return f"{self.name}{suffix}{{{', '.join(matchers)}}}"

    def narrowed(self, expression: str) -> str:
        return f"{expression} and {self.having}" if self.having else expression

    def gauge(self, function: str = "max", by: str = "") -> str:
        return grouped(function, by, self.narrowed(self.select()))

    def rate(self, by: str = "", suffix: str = "", extra: str = "") -> str:
        return grouped("sum", by, self.narrowed(f"rate({self.select(suffix, extra)}[$__rate_interval])"))

    def events(self, by: str = "") -> str:
        return either(f"histogram_count({self.rate(by)})", self.rate(by, "_count"))

    def seconds(self, by: str = "") -> str:
        return either(f"histogram_sum({self.rate(by)})", self.rate(by, "_sum"))

    def quantile(self, rank: float, by: str = "") -> str:
        buckets = self.rate(f"{by}, le" if by else "le", "_bucket")
        return either(f"histogram_quantile({rank}, {self.rate(by)})", f"histogram_quantile({rank}, {buckets})")

    def share_above(self, bound: str, by: str = "") -> str:
        below = self.rate(by, "_bucket", f'le="{bound}"')
        share = either(f"histogram_fraction(0, {bound}, {self.rate(by)})", f"{below} / {self.rate(by, '_count')}")
        # Rounding can put the share a hair above 1.
        return f"clamp_min(1 - {share}, 0)"


# A task with a low priority has chosen to run last, so its waits are left out.
WAITS = Metric("sched_runqueue_wait_seconds", 'priority!="low"')
WAKEUPS = Metric("sched_runqueue_wait_seconds", 'kind="wakeup", priority!="low"')
VICTIMS = Metric("sched_cgroup_wait_cause_seconds_total", 'cause!="low_priority"')
CULPRITS = Metric("sched_cgroup_wait_culprit_seconds_total")
KERNEL_THREADS = Metric("sched_cgroup_wait_kernel_seconds_total")
INTERRUPTED = Metric("sched_cgroup_interrupted_seconds_total")
THROTTLED = Metric("sched_cgroup_throttled_seconds_total")
OLDEST_WAIT = Metric("sched_runqueue_oldest_wait_seconds")
