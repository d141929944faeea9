"""The stacks collector on every kernel. It reads the stacks of the tests' own cgroup only."""

import re
import signal
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness import procfs
from harness.cgroups import Tree
from harness.exporter import Exporter
from harness.faults import wait_for_tick
from harness.profiles import CHAINS, OFFCPU, SWITCHES, Folded, blocks, check_chains, install_naps, naps
from harness.programs import install
from harness.tolerance import fewest_samples
from harness.wait import wait_for
from harness.workload import measure

pytestmark = pytest.mark.slow_on("6.1", "6.12")


@pytest.fixture(scope="module")
def tree(machine):
    with Tree(machine) as made:
        yield made


@pytest.fixture(scope="module")
def path(machine):
    return install_naps(machine)


@pytest.fixture(scope="module")
def exporter(machine, tree):
    with Exporter(machine, "--collector.stacks", "--stacks.user", "--no-collector.softirq",
                  f"--filter.cgroup={tree.name}") as running:
        yield running


def test_time_is_split_70_to_30_for_a_thread_that_stays_and_one_that_migrates(machine, exporter, tree, path):
    machine.run(f"cp {path} {path}-roam")
    with naps(machine, path) as staying, naps(machine, f"{path}-roam", "roam") as roaming:
        tree.add(staying.pid), tree.add(roaming.pid)
        before = exporter.scrape()
        profile = Folded(exporter, OFFCPU, seconds=2.5)
    lost = (exporter.scrape() - before).value("sched_exporter_dropped_total", collector="stacks")
    assert lost == 0 or not machine.is_guest
    for task in ("naps", "naps-roam"):
        whole = profile.total(task)
        assert whole + lost * 35_000 >= 0.95 * 2.5e6 and whole <= 1.05 * 2.5e6
        for function, share in (("long_nap", 0.7), ("short_nap", 0.3)):
            part = profile.total(task, "main", function, "do_nanosleep")
            assert part / whole == pytest.approx(share, abs=0.03 + lost / 100)
    leaves = {stack[-1] for stack in profile.stacks}
    assert "do_nanosleep" in leaves and not re.search("bpf_|traceiter|schedule", " ".join(leaves)), leaves


def test_switches_agree_with_the_program_s_own_count(machine, exporter, tree, path):
    def own():
        return sum(map(int, re.findall(r"ctxt_switches:\s+(\d+)", machine.read(f"/proc/{program.pid}/status"))))

    def signal_and_wait(number, state):
        program.signal(number)
        wait_for(lambda: (procfs.task_state(machine, program.pid) == "T") == state)

    def links():
        return machine.run(f"cat /proc/{exporter.pid}/fdinfo/*", check=False).stdout.count("link_type")

    def run_within_profile(seconds):
        """Returns the profile's count and the program's own, or None if the profile ended before the program's run."""
        before = own()
        with ThreadPoolExecutor() as pool:
            profile = pool.submit(Folded, exporter, SWITCHES, seconds=seconds, pid=program.pid)
            wait_for(lambda: links() > idle_links or profile.done(), what="the profile to attach")
            signal_and_wait(signal.SIGCONT, False)
            wait_for(lambda: own() - before > 300)
            signal_and_wait(signal.SIGSTOP, True)
            was_in_time = links() > idle_links
            counts = profile.result().total(), own() - before
        return counts if was_in_time else None

    with naps(machine, path, "quick") as program:
        tree.add(program.pid)
        signal_and_wait(signal.SIGSTOP, True)
        idle_links = links()
        counts = run_within_profile(2) or run_within_profile(15)
    assert counts, "the machine is too slow to tell"
    profiled, switches = counts
    assert fewest_samples(machine, switches) <= profiled <= switches
    assert links() == idle_links


def test_stacks_without_frame_pointers_are_whole(machine, exporter, tree):
    with blocks(machine, tree, *CHAINS) as program:
        check_chains(Folded(exporter, OFFCPU, seconds=2 if machine.is_guest else 0.7, pid=program.pid))


@pytest.mark.slow_on("5.10")
@pytest.mark.parametrize("route", [OFFCPU, SWITCHES], ids=["offcpu", "switches"])
def test_the_first_block_of_a_new_process_is_whole_or_the_kernel_is_said_to_lack_that(machine, exporter, tree, route):
    """One kind of process ends its block within the profile, and the other does not."""
    path = install(machine, "once.c", "-O2", "-fomit-frame-pointer")
    machine.run(f"cp {path} {path}-hangs")
    seconds, nap_ms = (4, 1000) if machine.is_guest else (1, 250)
    script = f"while :; do {path}-hangs 20000 & {path} {nap_ms}; done"
    with machine.spawn(f"echo $$ >{tree.folder}/cgroup.procs && echo ready && {script}") as loop:
        assert loop.readline() == "ready"
        profile = Folded(exporter, route, seconds=seconds)

    has_feature = exporter.scrape().value("sched_exporter_feature", name="new_process_stacks")
    assert has_feature == (machine.name != "5.10") or not machine.is_guest
    for task in ("once", "once-hangs"):
        blocked = profile.total(task, "do_sys_poll")
        whole = sum(value for stack, value in profile.stacks.items() if stack[0] == task and re.search(
            r";_start;.*;main;interrupted;.*;\[signal\];handler;.*;do_sys_poll", ";".join(stack)))
        cut = profile.total(task, "do_sys_poll", "[truncated]")
        assert whole + cut == blocked > 0, profile.text
        assert whole >= 0.5 * blocked or not has_feature, profile.text


def test_the_waker_of_a_mutex_a_pipe_and_a_sleep(machine, exporter, tree):
    with blocks(machine, tree, "mutex", "pipe") as program:
        profile = Folded(exporter, OFFCPU, seconds=1, pid=program.pid, waker=1)
        tids = {machine.read(f"/proc/{program.pid}/task/{tid}/comm").strip(): tid
                for tid in procfs.thread_ids(machine, program.pid)}
    for waiter, holder in (("take_mutex", "holder"), ("read_pipe", "writer")):
        woken = profile.total(waiter, f"[woken by {holder} pid {program.pid} tid {tids[holder]} in {tree.name}]")
        assert woken > 0.8 * profile.total(waiter) > 0, profile.text
    assert profile.total("writer", "[woken by timer interrupt]") > 0.8 * profile.total("writer") > 0, profile.text


def test_an_uninterruptible_block_shows_under_its_site(exporter, tree):
    def in_vfork():
        # The wait for the child is inlined into the system call, or is not.
        sites = ["kernel_clone", "wait_for_vfork_done"]
        return exporter.scrape().value("sched_blocked_seconds_total", site=sites, default=0)

    before = wait_for_tick(exporter) and in_vfork()
    growth, child = measure(exporter, "block", cgroup=tree.folder, state="uninterruptible", count=10, seconds=0.03)
    blocked = growth.value("sched_offcpu_seconds_sum", state=["uninterruptible", "iowait"])
    wait_for(lambda: in_vfork() - before >= 0.8 * child.held_seconds, 10, interval=0.2)
    assert in_vfork() - before <= blocked + 1e-6
