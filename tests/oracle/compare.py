"""How far the exporter's figures for one cgroup are from the replay's, in percentage points."""

from harness.blame import CAUSE, CULPRIT, ONCPU, THROTTLED, WAIT

KERNEL = "sched_cgroup_wait_kernel_seconds_total"
INTERRUPTED = "sched_cgroup_interrupted_seconds_total"
NS = 1e9
# The least time of which a share is taken. Each CPU may hold back 1 ms of blame, and a busy host can stop an emulated
# CPU for a few milliseconds between the recorder's reading of the clock and the exporter's.
LEAST_SECONDS = 0.5
# A culprit or a kernel thread is counted as `rest` until a tick finds that it has caused this much since the last.
HEAVY_SECONDS = 0.01
KERNEL_NAMES = 3


def seconds(counter):
    return {name: ns / NS for name, ns in counter.items()}


def by_label(scrape, metric, label, cgroup):
    return {one.labels[label]: one.value for one in scrape.series(metric, cgroup=cgroup)}


def as_named(exact, shown, ticks):
    """The exact seconds, with those moved to `rest` that the rules of naming allow the exporter to have put there.

    That is less than HEAVY_SECONDS of each name for each tick. Any more that is missing from a name is an error, and
    so is a `rest` that does not hold what was moved.
    """
    moved = {name: min(max(value - shown.get(name, 0), 0), ticks * HEAVY_SECONDS) for name, value in exact.items()}
    # What a name lacks and `rest` does not have is that name's error. Names that have no series come first.
    unnamed = sum(value for name, value in moved.items() if name not in shown)
    named = sum(moved.values()) - unnamed
    found = min(max(shown.get("rest", 0) - unnamed, 0), named)
    moved = {name: value * found / named if name in shown and value else value for name, value in moved.items()}
    return {name: value - moved[name] for name, value in exact.items()} | {"rest": unnamed + found}


def has_all_kernel_names(scrape, cgroup):
    """If so, a family may have lost its name to another, and its series has then gone with its seconds."""
    return len(scrape.series(KERNEL, cgroup=cgroup)) > KERNEL_NAMES


def of_contested_names(exact, shown):
    """Where families competed for names, the heaviest is judged as usual. The others must not be blamed too much."""
    heaviest = max(exact, key=exact.get)
    return {name: value if name == heaviest else min(value, shown.get(name, 0)) for name, value in exact.items()}


def figures(scrape, cgroup, account, ticks):
    """Yields what is compared: its name, the exporter's seconds, the replay's, and the signed error in points."""
    def share(part, whole):
        return 100 * part / max(whole, LEAST_SECONDS)

    waited, exactly_waited = scrape.value(f"{WAIT}_sum", cgroup=cgroup), account.causes.total() / NS
    for metric, label, exact in ((CAUSE, "cause", account.causes), (CULPRIT, "culprit", account.culprits),
                                 (KERNEL, "thread", account.kernel_threads)):
        shown, exact = by_label(scrape, metric, label, cgroup), seconds(exact)
        if metric == KERNEL and has_all_kernel_names(scrape, cgroup):
            exact = as_named(of_contested_names(exact, shown), shown, ticks) | {"rest": shown["rest"]}
        elif metric != CAUSE:
            exact = as_named(exact, shown, ticks)
        for name in sorted({*shown, *exact}):
            shown_seconds, exact_seconds = shown.get(name, 0), exact.get(name, 0)
            points = share(shown_seconds, waited) - share(exact_seconds, exactly_waited)
            yield f"{label}={name}", shown_seconds, exact_seconds, points

    runnable, oncpu = exactly_waited + account.throttled / NS, account.oncpu / NS
    for name, shown_seconds, exact_seconds, whole in (
        ("wait", waited, exactly_waited, exactly_waited),
        ("throttled", scrape.value(THROTTLED, cgroup=cgroup), account.throttled / NS, runnable),
        ("oncpu", scrape.value(ONCPU, cgroup=cgroup), oncpu, oncpu),
        ("interrupted", scrape.value(INTERRUPTED, cgroup=cgroup, by="interrupt"), account.interrupted / NS, oncpu),
    ):
        yield name, shown_seconds, exact_seconds, share(shown_seconds - exact_seconds, whole)
