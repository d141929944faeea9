"""Cgroups that come and go."""

import time

import pytest

from harness import procfs
from harness.blame import CAUSE, CULPRIT, DEEP, ONCPU, WAIT, named, names, ranked, spin_together
from harness.cgroups import Cgroup, Tree
from harness.exporter import Exporter
from harness.faults import wait_for_tick
from harness.guest import KERNELS
from harness.machine import host_can_load_bpf
from harness.maps import mapped, maps_of
from harness.wait import wait_for
from harness.workload import measure, overlap_seconds

ENTRIES = "sched_exporter_map_entries"


@pytest.fixture
def tree(machine):
    with Tree(machine) as made:
        yield made


def wakeups(exporter, cgroup, label):
    growth, _ = measure(exporter, "sleep", cgroup=cgroup.folder, count=20, seconds=0.004)
    return growth.value(f"{WAIT}_count", cgroup=label, default=0)


def seconds_until_named(exporter, name):
    """Until the last scrape that lacked the name, less the time that the exporter was kept waiting for a CPU."""
    def is_named():
        asked.append(time.monotonic())
        return name in names(exporter.scrape())

    delay_before, asked = procfs.run_delay_seconds(exporter.machine, exporter.pid), [time.monotonic()]
    wait_for(is_named, what=f"{name} to be named")
    return asked[-2] - asked[0] - (procfs.run_delay_seconds(exporter.machine, exporter.pid) - delay_before)


@pytest.mark.slow_on("6.1", "6.12", "newest")
def test_naming_restart_cap_and_reuse(machine, tree):
    first, late = "/a.service", "/b.service"
    # The root takes one of the two names.
    with Exporter(machine, *tree.as_hierarchy(), "--cgroup.max=2", "--cgroup.keep=2s") as exporter:
        service = tree.make("a.service")
        service.run_briefly()
        assert seconds_until_named(exporter, first) < 2
        assert wakeups(exporter, tree.make("a.service/inner"), first) >= 18

        first_life = exporter.scrape().value(ONCPU, cgroup=first)
        tree.remove("a.service")
        tree.make("a.service")
        wait_for(lambda: wakeups(exporter, service, first) >= 18, what="the restart to be seen")
        assert exporter.scrape().value(ONCPU, cgroup=first) > first_life > 0

        past_cap = tree.make("b.service")
        wait_for(lambda: wakeups(exporter, past_cap, "other") >= 18, what="the cgroup past the cap to count as other")
        tree.remove("a.service")
        wait_for(lambda: late in names(exporter.scrape()), what="the freed name to be given out", interval=0.1)
        reused = exporter.scrape()
    assert first not in names(reused)
    for name in reused.names() - {"sched_cgroup_info"}:
        assert reused.value(name, cgroup=late, default=0) == 0, name
    assert reused.series(ONCPU, cgroup=late)


@pytest.mark.slow_on("6.1", "6.12", "newest")
@pytest.mark.parametrize("view", ["whole", "subtree"])
def test_new_cgroups_are_found_by_their_paths(guest, view):
    """A whole walk would find them too, but only after 30 s. The last path is too long for the probes' log."""
    def present():
        return {one.labels["path"] for one in exporter.scrape().series("sched_cgroup_info")}

    batches = ["a", "a-b", "a/c", "a/c/d", "a.b/c", f"{'x' * 300}/b"], [f"{'long' * 60}/{'longer' * 40}/{'x' * 40}"]
    with Tree(guest) as tree, Exporter(guest, DEEP, *(tree.as_hierarchy() if view == "subtree" else ())) as exporter:
        for batch in batches:
            made = tree.make_top(*batch) if view == "subtree" else tree.make_all(*batch)
            paths = {one.name for one in made}
            wait_for(lambda: [one.run_briefly() for one in made] and paths <= present(), timeout=12, interval=0.1)
        before = exporter.scrape().value(ENTRIES, map="cgroups")
        tree.remove("a")
        wait_for(lambda: exporter.scrape().value(ENTRIES, map="cgroups") == before - 3, timeout=12, interval=0.1)


def test_two_cgroups_past_the_cap_are_not_taken_for_one(live):
    with Tree(live) as tree:
        both = tree.make_all("a", "b")
        with Exporter(live, *tree.as_hierarchy(), "--cgroup.max=1") as exporter:
            reports = spin_together(*both)
            scrape = exporter.scrape()
    assert scrape.value(CAUSE, cgroup="other", cause="self") == 0
    # Whenever one of them ran, the other waited for it.
    ran = sum(one.wall_seconds - one.run_delay_seconds for one in reports)
    assert scrape.value(CAUSE, cgroup="other", cause="unknown") >= 0.5 * min(ran, overlap_seconds(reports)) > 0


def test_a_new_cgroup_does_not_inherit_the_blame_of_the_one_whose_slot_it_takes(live):
    with Tree(live) as tree:
        cgroups, victim = tree.make_all("victim", "hog"), Cgroup(live, tree.folder, "/victim")
        with Exporter(live, *tree.as_hierarchy(), "--cgroup.max=3", "--cgroup.keep=1s") as exporter:
            spin_together(*cgroups)
            assert ranked(exporter, victim).value(CULPRIT, cgroup=victim.name, culprit="/hog") > 0
            tree.remove("hog")
            tree.make("heir").run_briefly()
            later = wait_for(lambda: "/heir" in names(now := exporter.scrape()) and now, interval=0.1)
    assert {one.labels["culprit"] for one in later.series(CULPRIT, cgroup=victim.name)} & {"/hog", "/heir"} == set()


@pytest.mark.slow_on(*KERNELS)
def test_churn_adds_nothing_and_crowds_lose_nothing_uncounted(machine, tree):
    """Short-lived cgroups leave no names or memory. With thousands of cgroups and threads, every loss is counted."""
    n_brief, n_cgroups, n_threads = 2000, 7000, 20000
    if machine.is_guest:
        machine.write("/proc/sys/kernel/threads-max", "40000")
    with Exporter(machine, DEEP, "--no-collector.softirq") as exporter:
        measure(exporter, "churn", path=tree.folder, count=50)
        before = exporter.scrape()
        measure(exporter, "churn", path=tree.folder, count=n_brief)
        after = exporter.scrape()
        assert len([name for name in names(after) - names(before) if name.startswith(tree.name)]) <= 3
        assert after.value("process_resident_memory_bytes") - before.value("process_resident_memory_bytes") < 1 << 19

        measure(exporter, "populate", path=tree.folder, count=n_cgroups)
        wait_for(lambda: exporter.scrape().value(ENTRIES, map="cgroups") > n_cgroups, interval=1)
        [last] = named(exporter, tree.make("last.service"))
        before = exporter.scrape()
        with last.workload("threads", count=n_threads) as crowd:
            wait_for(lambda: (growth := exporter.scrape() - before).value(ENTRIES, map="threads")
                     + growth.value("sched_exporter_dropped_total") >= n_threads, interval=1)
            crowd.run()
        growth = exporter.scrape() - before
    lost = growth.value("sched_exporter_dropped_total")
    assert growth.value(f"{WAIT}_count", cgroup=last.name) + lost >= 2 * n_threads * 0.99
    assert growth.value(f"{WAIT}_count") == pytest.approx(growth.value("sched_runqueue_wait_seconds_count"), abs=200)
    assert growth.value("sched_exporter_dropped_total", reason=["thread_table_full", "cgroup_table_full"]) == 0
    assert {name for name in names(growth) if name.startswith(f"{tree.name}/")} <= {last.name, *names(after)}


@pytest.mark.slow_on(*KERNELS)
@pytest.mark.parametrize("n_others", [0, 300], ids=["alone", "among more changes than the kernel logs"])
def test_a_change_deep_in_the_tree_is_seen_before_the_next_whole_walk(machine, tree, n_others):
    """The directory in the middle has no name, so the exporter does not know it."""
    around, container = "a.slice/b.service/payload", f"docker-{'c' * 64}.scope"
    stays = tree.make_all(around, "z.slice/stays.service")[1]
    stays.run_briefly()
    with Exporter(machine, *tree.as_hierarchy(), "--cgroup.keep=1s") as exporter:
        def known():
            return exporter.scrape().value(ENTRIES, map="cgroups")

        started, before = time.monotonic(), known()
        for _ in range(2):
            tree.make_all(f"{around}/{container}", *(f"{around}/plain{i}" for i in range(n_others)))
            wait_for(lambda: known() == before + 1, what="the container to be found")
            machine.run(f"rmdir {tree.folder}/{around}/{container} $(ls -d {tree.folder}/{around}/plain* 2>/dev/null)")
            wait_for(lambda: known() == before, what="the container to be forgotten")
        assert time.monotonic() - started < 25


@pytest.mark.slow_on("host")
@pytest.mark.skipif(not host_can_load_bpf(), reason="this machine refuses BPF")
def test_threads_look_up_their_cgroup_again_within_30_s_of_a_change(host):
    """That is how a new cpu.idle is noticed. The change falls between two of the walks that come every 30 s."""
    with Tree(host) as tree, Exporter(host, *tree.as_hierarchy()) as exporter:
        wait_for_tick(exporter)
        named(exporter, *tree.make_top("/late.service"))
        for _ in range(3):
            wait_for_tick(exporter)
        [policy] = maps_of(exporter, ".data.policy")
        with mapped(policy) as words:
            epoch = words[0]
            wait_for(lambda: words[0] != epoch, 35, "a new epoch", interval=0.2)
