"""Causes and culprits under weights, quotas and real-time hogs."""

import json
import time

import pytest

from harness import procfs
from harness.blame import CAUSE, CULPRIT, DEEP, THROTTLED, WAIT, check_shares, contend, named, outlast, ranked
from harness.cgroups import Tree
from harness.exporter import Exporter
from harness.wait import wait_for
from harness.workload import Workload, measure, ready
from incidents.stage import cpu_1_set_aside

OLDEST = "sched_runqueue_oldest_wait_seconds"

pytestmark = pytest.mark.slow_on("6.1")


@pytest.fixture(scope="module")
def tree(guest):
    with Tree(guest) as made:
        made.enable_cpu_controller()
        # A victim for each test: past five culprits one would lose its name, and its seconds would leave the sum.
        names = ("victim", "overtaken", "bounced", "starved", "hog1", "hog2", "hog4", "first", "second", "quota",
                 "quota/fifo", "quota/busy")
        made.cgroups = dict(zip(names, made.make_all(*names)))
        for weight in (1, 2, 4):
            made.cgroups[f"hog{weight}"].set("cpu.weight", 100 * weight)
        made.cgroups["quota"].set("cpu.max", "20000 100000")
        yield made


@pytest.fixture(scope="module")
def exporter(guest, tree):
    with Exporter(guest, DEEP, "--no-collector.softirq", wrapper="taskset 1") as running:
        yield running


def test_culprits_by_weight_get_their_share_of_the_cpu(exporter, tree):
    victim, *hogs = (tree.cgroups[name] for name in ("victim", "hog1", "hog2", "hog4"))
    growth, _, used = outlast(exporter, victim, 1, hogs, [hog.workload("spin", seconds=2, cpu=1) for hog in hogs])
    check_shares(growth, victim, hogs, used)
    assert used[2] > 3 * used[0]


def relay_shares(exporter, tree, count, seconds):
    """Two cgroups run one after the other, 9 to 1. Returns the first one's share of the blame and of the CPU time."""
    victim, first, second = (tree.cgroups[name] for name in ("overtaken", "first", "second"))
    with victim.workload("spin", seconds=60, cpu=1) as spinner:
        relay = first.workload("relay", count=count, seconds=seconds, path=second.folder, cpu=1, policy="fifo")
        with relay:
            before, used = ranked(exporter, victim), [first.cpu_seconds(), second.cpu_seconds()]
            spinner.start()
            relay.run()
    growth = ranked(exporter, victim) - before
    used = [first.cpu_seconds() - used[0], second.cpu_seconds() - used[1]]
    blamed = [growth.value(CULPRIT, cgroup=victim.name, culprit=one.name) for one in (first, second)]
    return blamed[0] / sum(blamed), used[0] / sum(used)


def test_the_first_of_two_in_a_row_gets_its_share(exporter, tree):
    blamed, used = relay_shares(exporter, tree, count=80, seconds=0.01)
    assert blamed == pytest.approx(used, abs=0.02)
    assert 0.75 < used < 0.92


@pytest.mark.slow_on("5.10", "6.12")
def test_blame_of_less_than_a_millisecond_stays_with_its_culprit(exporter, tree):
    """A CPU collects such blame before it reports it."""
    blamed, used = relay_shares(exporter, tree, count=800, seconds=0.0007)
    # An emulated switch takes some 5% of such a round, and the kernel may book it to either side.
    assert blamed == pytest.approx(used, abs=0.1)
    assert used > 0.6


def held(exporter, tree, loads, endless=()):
    """Runs loads in a cgroup with a quota of 20%. Its waits and its throttled time together are the `whole`.

    Returns the metrics' growth, the reports, the throttled share of the whole, and the whole.
    """
    busy = tree.cgroups["quota/busy"]
    quiet = ranked(exporter, busy)
    growth, reports = contend(exporter, busy, loads, endless=endless)
    throttled = growth.value(THROTTLED, cgroup=busy.name)
    whole = throttled + growth.value(f"{WAIT}_sum", cgroup=busy.name)
    assert growth.value("sched_throttled_seconds_sum") == pytest.approx(growth.value(THROTTLED), abs=1e-6)
    # A scrape reads the node's waits before the cgroups'. So the two agree only before the load's threads start.
    both = exporter.scrape() - quiet
    assert both.value("sched_runqueue_wait_seconds_sum") == pytest.approx(both.value(f"{WAIT}_sum"), abs=0.02)
    assert growth.value(CAUSE, cgroup=busy.name, cause="idle") <= 0.03 * whole
    return growth, reports, throttled / whole, whole


@pytest.mark.parametrize("threads, least, most", [(1, 0.97, 1), (4, 0.80, 0.87), (24, 0.76, 0.87)])
def test_a_quota_is_not_a_wait(exporter, tree, threads, least, most):
    load = tree.cgroups["quota/busy"].workload("spin", count=threads, seconds=2, cpu=1)
    _, [report], share, whole = held(exporter, tree, [load])
    assert least <= share <= most
    # The kernel's figure begins a period or two before ours, and ends before the threads have exited.
    delay = report.all_run_delay_seconds
    assert 0.95 * delay - 0.2 * threads <= whole <= 1.05 * delay + 0.3 * threads


def test_a_task_that_wakes_into_a_throttle_is_throttled_but_a_fifo_one_never(exporter, tree):
    busy, fifo = tree.cgroups["quota/busy"], tree.cgroups["quota/fifo"]
    loads = [busy.workload("spin", seconds=2, cpu=1),
             fifo.workload("sleep", count=40, seconds=0.04, cpu=1, policy="fifo")]
    # Alone, the waker would stay within the quota, and only add waits.
    growth, _, share, _ = held(exporter, tree, loads, [busy.workload("sleep", count=100000, seconds=0.001, cpu=1)])
    assert share >= 0.92
    assert growth.value(f"{WAIT}_count", cgroup=fifo.name) >= 40
    assert growth.value(THROTTLED, cgroup=fifo.name) == 0


def test_a_hog_is_not_blamed_for_a_quota(exporter, tree):
    busy, hog = tree.cgroups["quota/busy"], tree.cgroups["hog1"]
    growth, _, _, whole = held(exporter, tree, [busy.workload("spin", count=4, seconds=2, cpu=1),
                                                hog.workload("spin", seconds=2, cpu=1)])
    assert 0.03 * whole < growth.value(CULPRIT, cgroup=busy.name, culprit=hog.name) <= 0.27 * whole


def test_a_deadline_task_does_not_wait_for_its_next_period(guest, exporter):
    growth, task = measure(exporter, "periodic", count=10)
    assert task.wall_seconds > 0.35 and growth.value("sched_exporter_dropped_total") == 0
    assert growth.value("sched_runqueue_wait_seconds_sum", priority="realtime") < 0.05


def test_a_wait_that_ends_on_another_cpu_blames_the_first(guest, exporter, tree, no_real_time_limit):
    victim, hog = tree.cgroups["bounced"], tree.cgroups["hog4"]
    with ready(hog.workload("spin", seconds=60, cpu=1, policy="fifo"),
               victim.workload("spin", seconds=60, cpu=1)) as spinners:
        # The victim waits for the whole of each stay on CPU 1. Each move is itself a wait that is not the hog's fault,
        # of some milliseconds on a busy host, so the stays must be long beside that.
        with Workload(guest, "bounce", path=spinners[1].pid, count=9, seconds=0.3, cpu=0) as mover:
            before = ranked(exporter, victim)
            for spinner in spinners:
                spinner.start()
            mover.run()
    growth = ranked(exporter, victim) - before
    waited = growth.value(f"{WAIT}_sum", cgroup=victim.name)
    assert growth.value(CAUSE, cgroup=victim.name, cause="idle") <= 0.05 * waited
    assert growth.value(CULPRIT, cgroup=victim.name, culprit=hog.name) >= 0.88 * waited > 1


@pytest.fixture
def no_real_time_limit(guest):
    with cpu_1_set_aside(guest):
        yield


def test_a_starved_task_shows_before_its_wait_ends(guest, exporter, tree, no_real_time_limit):
    victim, hog = tree.cgroups["starved"], tree.cgroups["first"]
    with ready(victim.workload("spin", seconds=60, cpu=1),
               hog.workload("spin", seconds=60, cpu=1, policy="fifo")) as both:
        for one in both:
            one.start()
        scrape = wait_for(lambda: (now := exporter.scrape()).series("sched_cgroup_runqueue_oldest_wait_seconds",
                                                                    cgroup=victim.name) and now, interval=0.3)
        stalls = json.loads(exporter.request("/stalls").body)["ongoing"]
    assert 1 < scrape.value("sched_cgroup_runqueue_oldest_wait_seconds", cgroup=victim.name) <= scrape.value(OLDEST)
    [stall] = [one for one in stalls if one["task"]["tid"] == both[0].pid]
    assert (stall["cpu"], stall["task"]["cgroup"], stall["task"]["policy"]) == (1, victim.name, "other")
    assert (stall["ran"]["tid"], stall["ran"]["cgroup"], stall["ran"]["policy"]) == (both[1].pid, hog.name, "fifo")
    wait_for(lambda: exporter.scrape().value(OLDEST) < 0.5, interval=0.3)


@pytest.mark.slow_on("newest")
def test_a_task_woken_late_in_a_throttle_waits_as_preempted_from_its_end(guest, exporter, tree, no_real_time_limit):
    """The sleeper is the only task of low priority. When the quota is lifted, a real-time hog has its CPU."""
    limited, stage_seconds = tree.make("limited"), 0.4
    with ready(limited.workload("spin", seconds=60, cpu=1), limited.workload("spin", seconds=60, cpu=1, nice=1),
               Workload(guest, "spin", seconds=60, cpu=1, policy="fifo")) as (spinner, sleeper, hog):
        before = exporter.scrape()
        limited.set("cpu.max", "1000 1000000")
        spinner.start()
        time.sleep(stage_seconds)
        for one in (sleeper, hog):
            one.start()
            wait_for(lambda: procfs.task_state(guest, one.pid) == "R", what="a wakeup")
        limited.set("cpu.max", "max")
        time.sleep(stage_seconds)
        hog.finish_early()
        sleeper.finish_early()
    growth = exporter.scrape() - before
    assert growth.value("sched_runqueue_wait_seconds_sum", kind="preempted", priority="low") >= 0.9 * stage_seconds


def test_a_long_throttle_is_no_starvation(guest, exporter, tree):
    [slow] = named(exporter, tree.make("slow"))
    with slow.workload("spin", seconds=60, cpu=1) as spinner:
        slow.set("cpu.max", "1000 1000000")
        spinner.start()
        start, ages = exporter.scrape(), []
        wait_for(lambda: ages.append((now := exporter.scrape()).value(OLDEST)) or len(ages) > 7 and now, interval=0.2)
        slow.set("cpu.max", "max")
        wait_for(lambda: (exporter.scrape() - start).value(THROTTLED, cgroup=slow.name) > 1)
    assert max(ages) < 0.3
