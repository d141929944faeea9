"""--filter.* and the pause."""

import pytest

from harness import cgroups, procfs
from harness.blame import DEEP, WAIT
from harness.exporter import Exporter
from harness.programs import calls, install
from harness.tolerance import fewest_samples
from harness.wait import wait_for
from harness.workload import Workload, measure

SLEEPS = "sched_offcpu_seconds_count"


def sleeps_in(exporter, cgroup, path):
    """How many of 20 sleeps, and of 20 calls, the exporter sees."""
    with calls(exporter.machine, path) as program:
        cgroup.add(program.pid)
        before = exporter.scrape()
        program.make("caller", 10)
        growth = exporter.scrape() - before
    return growth.value(SLEEPS, state="sleep"), growth.value("sched_function_duration_seconds_count")


@pytest.mark.slow_on("6.1", "6.12", "newest")
def test_a_pid_filter_sees_that_process_alone(machine):
    with Workload(machine, "sleep", count=50, seconds=0.001) as sleeper:
        with Exporter(machine, f"--filter.pid={sleeper.pid}", "--no-collector.softirq") as exporter:
            elsewhere, _ = measure(exporter, "sleep", count=20, seconds=0.001)
            report = sleeper.run()
            scrape = exporter.scrape()
    assert elsewhere.value(SLEEPS) == elsewhere.value("sched_context_switches_total") == 0
    own = report.voluntary_switches + report.involuntary_switches
    assert fewest_samples(machine, own) <= scrape.value("sched_context_switches_total") <= own + 10
    assert fewest_samples(machine, report.voluntary_switches) <= scrape.value(SLEEPS, state="sleep") <= 52


@pytest.mark.slow_on("6.1", "6.12", "newest")
def test_a_cgroup_filter_takes_descendants_and_follows_a_restart(machine):
    path = install(machine, "calls.c")
    with cgroups.Tree(machine) as tree:
        inside, outside = tree.make("a/b/c"), tree.make("ab")
        with Exporter(machine, f"--filter.cgroup={tree.name}/a", f"--function={path}:sleeper") as exporter:
            assert sleeps_in(exporter, outside, path) == (0, 0)
            sleeps, timed = sleeps_in(exporter, inside, path)
            assert fewest_samples(machine, 20) <= sleeps <= 22 and timed == 20
            tree.remove("a")
            again = tree.make("a")
            wait_for(lambda: sleeps_in(exporter, again, path)[1] == 20, what="the new cgroup to pass")


@pytest.mark.slow_on("6.1", "6.12", "newest")
def test_a_cpu_filter_and_a_pause(machine):
    first, last = (procfs.usable_cpus(machine)[i] for i in (0, -1))

    def wakeups(cpu):
        """Of a sleeper, which is alone in its cgroup."""
        growth, _ = measure(exporter, "sleep", count=30, seconds=0.004, cpu=cpu, cgroup=tree.folder)
        return growth.value(f"{WAIT}_count", cgroup=tree.name, default=0)

    with cgroups.Tree(machine) as tree, \
            Exporter(machine, DEEP, f"--filter.cpu={last}", "--web.enable-lifecycle") as exporter:
        assert wakeups(first) == 0
        assert exporter.scrape().value("sched_cpu_runqueue_wait_seconds_total", cpu=first) == 0
        with Workload(machine, "sleep", cpu=last) as sleeper:
            start = exporter.scrape()
            machine.run(f"kill -STOP {sleeper.pid}")
            wait_for(lambda: procfs.task_state(machine, sleeper.pid) == "T")
            assert exporter.request("/-/pause", "POST").status == 200
            paused = exporter.scrape()
            assert wakeups(last) == 0
            still = exporter.scrape() - paused
            assert exporter.request("/-/resume", "POST").status == 200
            machine.run(f"kill -CONT {sleeper.pid}")
            assert wakeups(last) >= 20
            resumed = exporter.scrape() - start
    assert still.value("sched_context_switches_total") == still.value("sched_softirqs_total") == 0
    assert still.value("sched_runqueue_wait_seconds_count") == 0
    assert (still.value("sched_exporter_paused"), resumed.value("sched_exporter_paused")) == (1, 0)
    assert resumed.value(SLEEPS, state="stopped") == 0


def test_lifecycle_routes_need_their_flag_and_a_post(live):
    with Exporter(live) as exporter:
        assert [exporter.request("/-/pause", method).status for method in ("POST", "GET")] == [403, 405]
        assert exporter.scrape().value("sched_exporter_paused") == 0


@pytest.mark.parametrize("command, words", [
    ("{} --filter.pid=4194304", "no process 4194304"),
    ("{} --filter.tid=4194304", "no thread 4194304"),
    ("{} --filter.cpu=60000", "no CPU 60000"),
    ("{} --filter.cgroup=/no/such", "no cgroup /no/such"),
    ("unshare -p -f {} --filter.pid=1", "pid namespace"),
])
def test_a_filter_that_can_match_nothing_is_an_error(live, command, words):
    result = live.run(command.format(live.program("sched_exporter") + " --web.listen-address=127.0.0.1:0"), check=False)
    assert (result.status, result.stderr.count("\n")) == (1, 1) and words in result.stderr
