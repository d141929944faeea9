"""The collector sched_ext, and the others under a BPF scheduler. Of the guests, only the newest has sched_ext."""

import contextlib
import json
import operator
import re
import time
import urllib.parse
from typing import NamedTuple

import pytest

from dashboards.boards import fill, names_in, queries
from harness.blame import CAUSE, CULPRIT, DEEP, WAIT, contend, named
from harness.cgroups import Tree
from harness.exporter import Exporter
from harness.faults import wait_for_tick
from harness.metrics import Scrape
from harness.prometheus import Prometheus, job, target_of
from harness.sched_ext import NICE_HELD, NICE_LOBBY, NICE_LOCAL, NICE_SCATTERED, scheduler
from harness.wait import wait_for
from harness.workload import Workload, ready

QUEUE = "sched_ext_queue_wait_seconds"
DROPPED = "sched_exporter_dropped_total"
ALONE = "--collector.disable-defaults", "--sched-ext.queues"
# As in delaying_scheduler.bpf.c.
SHARED, HELD, LOBBY, FIRST_SCATTERED = 0, 7, 8, 1 << 40

on_newest = pytest.mark.parametrize("guest", ["newest"], indirect=True)
slow = pytest.mark.slow_on("newest")


def queues(scrape):
    return {one.labels["queue"] for one in scrape.series(f"{QUEUE}_count")}


def waits(growth, **labels):
    return growth.value(f"{QUEUE}_count", default=0, **labels), growth.value(f"{QUEUE}_sum", default=0, **labels)


class Account(NamedTuple):
    """The kernel's own figures for a task."""

    blocks: int
    runs: int
    run_delay: float


def account_of(guest, pid):
    wait_for(lambda: not guest.read(f"/proc/{pid}/syscall").startswith("running"), what="the task to sleep")
    _, delay_ns, runs = map(int, guest.read(f"/proc/{pid}/schedstat").split())
    blocks = re.search(r"^voluntary_ctxt_switches:\s+(\d+)", guest.read(f"/proc/{pid}/status"), re.M)[1]
    return Account(int(blocks), runs, delay_ns / 1e9)


def wake(exporter, echo, times, scrape=Exporter.scrape):
    """Wakes an `echo` workload. Returns the growth of the metrics, and of the task's Account."""
    first, before = account_of(exporter.machine, echo.pid), scrape(exporter)
    for _ in range(times):
        echo.process.send()
        echo.process.readline()
    last = account_of(exporter.machine, echo.pid)
    return scrape(exporter) - before, Account(*map(operator.sub, last, first))


def check_against_kernel(growth, account, queue):
    """A task that is preempted before the end of its slice goes back to the local queue, and not to its own."""
    count, seconds = waits(growth, queue=queue)
    print(f"queue {queue}: {count} waits of {seconds} s, and {account}")
    assert 1 <= account.blocks <= count <= account.runs
    assert seconds == pytest.approx(account.run_delay, rel=0.1, abs=0.05)


def warm_up(exporter, echo, queue):
    """A queue's series begins at the tick after its first wait."""
    wait_for(lambda: str(queue) in queues(wake(exporter, echo, 1)[0]), what=f"queue {queue}")


def check_wakeups(exporter, queue, times=20, **flags):
    with Workload(exporter.machine, "echo", **flags) as echo:
        warm_up(exporter, echo, queue)
        growth, account = wake(exporter, echo, times)
    check_against_kernel(growth, account, queue)
    return growth, account


def findings(exporter, cgroup):
    response = exporter.request("/summary?" + urllib.parse.urlencode({"cgroup": cgroup.name, "seconds": 3}))
    assert response.status == 200, response
    return json.loads(response.body)["findings"]


def finding_for(exporter, cgroup, cause):
    return wait_for(lambda: [one for one in findings(exporter, cgroup) if one["cause"] == cause], interval=0.2)[0]


@on_newest
class TestUnderTheDelayingScheduler:
    @pytest.fixture(scope="class")
    def tree(self, guest):
        with Tree(guest) as made:
            yield made

    @pytest.fixture(scope="class")
    def exporter(self, guest):
        with Exporter(guest, "--sched-ext.queues", "--web.enable-lifecycle", DEEP) as running:
            running.unloaded = running.scrape()
            with scheduler(guest):
                # The kernel counts a load only some time after it has set the state.
                wait_for(lambda: (growth := running.scrape() - running.unloaded).value("sched_ext_loads_total")
                         and growth.value("sched_ext_enabled"))
                yield running

    def test_the_scheduler_is_reported_once_it_is_loaded(self, exporter):
        unloaded, growth = exporter.unloaded, exporter.scrape() - exporter.unloaded
        assert unloaded.value("sched_ext_enabled") == 0 and not unloaded.series("sched_ext_info")
        assert queues(unloaded) == {"local", "global", "bypass", "other"} and waits(unloaded) == (0, 0)
        assert growth.value("sched_ext_info", scheduler="delaying") == 1
        assert growth.value("sched_ext_loads_total") == 1
        assert "kept=none" in exporter.log

    def test_the_delayed_queue_agrees_with_the_kernel_and_the_tasks_clock(self, exporter, tree):
        check_wakeups(exporter, HELD, nice=NICE_HELD)
        [cgroup], naps, nap_seconds = named(exporter, tree.make("held")), 20, 0.005
        with cgroup.workload("sleep", count=naps, seconds=nap_seconds, cpu=1, nice=NICE_HELD) as sleeper:
            before = exporter.scrape()
            report = sleeper.run()
        growth = exporter.scrape() - before
        (count, seconds), late = waits(growth, queue=HELD), report.slept_seconds - naps * nap_seconds
        print(f"{count} waits of {seconds} s; {naps} sleeps were {late} s late")
        # The task does not time its waits to start and to exit, and its timer can fire late.
        assert count >= report.voluntary_switches and late > 0.3
        untimed = max(count - report.voluntary_switches, 1)
        assert 0.7 * late < seconds < late + 2 * untimed * max(report.each("slept_seconds"))
        assert growth.value(f"{WAIT}_sum", cgroup=cgroup.name) == pytest.approx(seconds, rel=0.1, abs=0.05)

    def test_a_task_that_is_moved_has_one_wait_in_the_queue_that_delayed_it(self, exporter):
        """It goes from LOBBY to HELD, and from there to the local queue of either CPU.

        Now and then it stays longest in LOBBY, whose series then begins at the next tick.
        """
        with Workload(exporter.machine, "echo", nice=NICE_LOBBY) as echo:
            warm_up(exporter, echo, HELD)
            growth, account = wake(exporter, echo, 20, wait_for_tick)
        check_against_kernel(growth, account, (HELD, LOBBY))
        assert waits(growth, queue=HELD)[0] > account.blocks / 2

    def test_waits_and_causes_are_right_and_the_cure_is_not_a_weight(self, exporter, tree):
        tree.enable_cpu_controller()
        victim, hog = named(exporter, *tree.make_all("victim", "hog"))
        victim.set("cpu.weight", 1000)
        spin = dict(seconds=2, cpu=1, nice=1)
        growth, reports = contend(exporter, victim, [one.workload("spin", **spin) for one in (victim, hog)])
        run_delay = sum(report.all_run_delay_seconds for report in reports)
        assert run_delay > 1.8
        assert growth.value("sched_runqueue_wait_seconds_sum", priority="low") == pytest.approx(run_delay, rel=0.05)
        assert waits(growth, queue=(SHARED, "local"))[1] > 0.95 * run_delay
        waited = growth.value(f"{WAIT}_sum", cgroup=victim.name)
        assert waited == pytest.approx(reports[0].all_run_delay_seconds, rel=0.05)
        interrupted = growth.value(CAUSE, cgroup=victim.name, cause="interrupt")
        assert growth.value(CULPRIT, cgroup=victim.name, culprit=hog.name) > 0.9 * (waited - interrupted)

        with ready(*(one.workload("spin", **spin | {"seconds": 600}) for one in (victim, hog))) as spinners:
            for spinner in spinners:
                spinner.start()
            finding = finding_for(exporter, victim, "neighbor")
        assert finding["culprits"][0] == hog.name
        assert (finding["cure"]["action"], finding["cure"]["commands"]) == ("limit_culprit", [])

    @slow
    def test_a_held_task_is_not_told_to_limit_idle_states(self, exporter, tree):
        [cgroup] = named(exporter, tree.make("kept"))
        with cgroup.workload("sleep", count=10000, seconds=0.001, cpu=1, nice=NICE_HELD) as sleeper:
            sleeper.start()
            finding = finding_for(exporter, cgroup, "idle")
        assert finding["cure"]["action"] == "check_scheduler" and "delaying" in finding["text"]

    @slow
    def test_a_calm_service_has_no_finding(self, exporter, tree):
        [cgroup] = named(exporter, tree.make("calm"))
        with cgroup.workload("spin", seconds=3, cpu=1) as spinner:
            spinner.run()
        # The host may take the emulated CPU away in the middle of an interrupt.
        assert {one["cause"] for one in findings(exporter, cgroup)} <= {"interrupt"}

    @slow
    def test_a_running_task_whose_settings_change_loses_nothing(self, exporter):
        with Workload(exporter.machine, "spin", seconds=600, cpu=1) as spinner:
            spinner.start()
            before = exporter.scrape()
            exporter.machine.run(f"for i in $(seq 20); do renice -n $((i % 2 * 2 - 1)) -p {spinner.pid}; done")
            spinner.finish_early()
        assert (exporter.scrape() - before).value(DROPPED, collector="sched_ext") == 0

    @slow
    def test_a_pause_stops_the_counting(self, exporter):
        with Workload(exporter.machine, "echo", nice=NICE_HELD) as echo:
            assert exporter.request("/-/pause", "POST").status == 200
            growth, _ = wake(exporter, echo, 5)
            assert exporter.request("/-/resume", "POST").status == 200
        assert waits(growth) == (0, 0)
        check_wakeups(exporter, HELD, nice=NICE_HELD)

    @slow
    def test_the_panels_show_the_delayed_queue_as_the_kernel_sees_it(self, guest, exporter):
        def run_delay():
            return int(guest.read(f"/proc/{sleeper.pid}/schedstat").split()[1]) / 1e9, time.time()

        def shown(server, title):
            [expression] = [query.target["expr"] for query in queries("node") if query.panel["title"].startswith(title)]
            assert QUEUE in names_in(expression)
            values = server.values(fill("node", expression, **{"__rate_interval": "11s"}), time=end)
            return {dict(labels)["queue"]: value for labels, value in values.items()}

        with contextlib.ExitStack() as stack:
            sleeper = stack.enter_context(Workload(guest, "sleep", count=100000, seconds=0.02, cpu=1, nice=NICE_HELD))
            sleeper.start()
            jobs = [job("sched", stack.enter_context(target_of(exporter)))]
            servers = [stack.enter_context(Prometheus(major, jobs, native=native, interval="2s"))
                       for major, native in ((2, False), (3, True))]
            for server in servers:
                server.wait_for_scrapes(3)
            (delay, start), runs = run_delay(), account_of(guest, sleeper.pid).runs
            servers[0].wait_for_more_scrapes(6)
            (last_delay, end), last_runs = run_delay(), account_of(guest, sleeper.pid).runs
            share, mean = (last_delay - delay) / (end - start), (last_delay - delay) / (last_runs - runs)
            for server in servers:
                waiting, p99 = shown(server, "Threads waiting, by dispatch"), shown(server, "Dispatch queue wait")
                print(f"the kernel: {share} threads, {mean} s a wait; the panels: {waiting} and {p99}")
                assert waiting[str(HELD)] == pytest.approx(share, rel=0.25)
                assert mean <= p99[str(HELD)] < 20 * mean

    def test_queues_beyond_64_count_as_other(self, exporter):
        """It fills the table, so it comes last."""
        def scrape_as_prometheus():
            headers = {"X-Prometheus-Scrape-Timeout-Seconds": "10"}
            return Scrape(exporter.request("/metrics?collect[]=sched_ext", headers=headers).body.decode())

        old = queues(scrape_as_prometheus())
        # A nap that is over before the task has left the CPU has no insertion.
        blocks = 0
        while blocks < 100:
            with Workload(exporter.machine, "sleep", count=120, seconds=0.002, cpu=1, nice=NICE_SCATTERED) as sleeper:
                blocks += sleeper.run().voluntary_switches

        def counted():
            scrape = exporter.scrape()
            unnamed = scrape.value(DROPPED, reason="queue_names_full")
            return len(queues(scrape)) == 64 + 1 and unnamed == waits(scrape, queue="other")[0] > 0 and scrape

        scrape = wait_for(counted, what="a full table")
        scrape.check_consistent()
        new = {queue for queue in queues(scrape) - old if int(queue) >= FIRST_SCATTERED}
        assert waits(scrape, queue={*new, "other"})[0] >= blocks > waits(scrape, queue="other")[0]
        assert scrape.value("sched_exporter_map_entries", map="queue_names") == 64
        # rate() needs a zero before a new series' first value.
        assert waits(scrape_as_prometheus(), queue=new) == (0, 0)
        assert waits(scrape_as_prometheus(), queue=new) == waits(scrape, queue=new)


@on_newest
@slow
def test_a_scheduler_is_loaded_replaced_and_unloaded(guest):
    with Exporter(guest, *ALONE) as exporter:
        first = exporter.scrape()
        with contextlib.ExitStack() as outlasting:
            with scheduler(guest):
                check_wakeups(exporter, HELD, nice=NICE_HELD, cpu=1)
                # These are nearly always in the queue, and so also when it is destroyed.
                outlasting.enter_context(Workload(guest, "ticker", count=4, seconds=600, pause=0.001,
                                                  nice=NICE_HELD)).start()
            with scheduler(guest, "scheduler.bpf.c"):
                wait_for(lambda: exporter.scrape().series("sched_ext_info", scheduler="minimal"))
                replaced = exporter.scrape()
                with Workload(guest, "spin", count=2, seconds=1, cpu=1) as spinners:
                    run_delay = spinners.run().all_run_delay_seconds
                growth = exporter.scrape() - replaced
        assert waits(growth, queue=(SHARED, HELD)) == (0, 0) and waits(growth, queue="global")[1] > 0.7 * run_delay

        wait_for(lambda: exporter.scrape().value("sched_exporter_map_entries", map="queued_threads") == 0)
        with Workload(guest, "echo", nice=NICE_HELD) as echo:
            assert waits(wake(exporter, echo, 5)[0]) == (0, 0)
        with scheduler(guest):
            check_wakeups(exporter, HELD, nice=NICE_HELD)
        last = wait_for(lambda: (scrape := exporter.scrape()).value("sched_ext_enabled") == 0 and scrape)
    last.check_not_below(replaced)
    assert (last - first).value("sched_ext_loads_total") == 3 and last.value(DROPPED) == 0


@on_newest
@slow
def test_filters_apply_under_a_scheduler_that_was_loaded_first(guest):
    with Tree(guest) as tree, scheduler(guest):
        with Exporter(guest, *ALONE, f"--filter.cgroup={tree.name}", "--filter.cpu=1") as exporter:
            for queue, nice in ((HELD, NICE_HELD), ("local", NICE_LOCAL)):
                growth, account = check_wakeups(exporter, queue, nice=nice, cpu=1, cgroup=tree.folder)
                assert waits(growth)[0] == account.runs
            with ready(tree.workload("echo", nice=NICE_HELD, cpu=0), Workload(guest, "echo", cpu=1)) as outsiders:
                assert [waits(wake(exporter, one, 5)[0]) for one in outsiders] == [(0, 0)] * 2


@on_newest
@slow
def test_a_full_thread_table_is_counted_and_recovers(guest):
    with Exporter(guest, *ALONE, "--sched.max-threads=64") as exporter, scheduler(guest):
        with Workload(guest, "spin", count=100, seconds=1, cpu=1) as spinners:
            spinners.run()
        assert exporter.scrape().value(DROPPED, reason="thread_table_full") > 0
        check_wakeups(exporter, HELD, nice=NICE_HELD)


@on_newest
@slow
def test_nothing_is_loaded_without_the_flag(guest):
    with Exporter(guest, "--collector.disable-defaults", "--collector.sched_ext") as exporter:
        assert QUEUE not in exporter.scrape().types
        assert "prog_id" not in guest.run(f"cat /proc/{exporter.pid}/fdinfo/*", check=False).stdout


@pytest.mark.parametrize("guest", ["5.10", "6.12"], indirect=True)
def test_a_kernel_without_sched_ext_refuses_the_flag(guest):
    reason = "sched_ext: this kernel has no sched_ext; use one with CONFIG_SCHED_CLASS_EXT, or drop --sched-ext.queues"
    check = guest.run(f"sched_exporter --check {' '.join(ALONE)}", check=False)
    assert check.status == 1 and f"FAIL  collector {reason}" in check.stdout
    start = guest.run(f"sched_exporter --web.listen-address=127.0.0.1:0 {' '.join(ALONE)}", check=False)
    assert start.status == 1 and reason in start.stderr
