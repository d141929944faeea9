"""Who gets a name when there are more cgroups than names."""

import contextlib

import pytest

from harness import procfs
from harness.blame import CULPRIT, WAIT, names, ranked, spin_together
from harness.cgroups import Tree
from harness.exporter import Exporter
from harness.wait import wait_for
from harness.workload import measure, ready

ENTRIES = "sched_exporter_map_entries"
DOCKER = [f"/system.slice/docker-{digits * 32}.scope" for digits in ("ab", "cd")]


@pytest.fixture
def tree(live):
    with Tree(live) as made:
        yield made


def names_full(exporter):
    return exporter.scrape().value("sched_exporter_dropped_total", reason="names_full")


def run_in_each(cgroups):
    folders = " ".join(cgroup.folder for cgroup in cgroups)
    cgroups[0].machine.run(f"for c in {folders}; do (echo 0 >$c/cgroup.procs; sleep 0.001); done")


@contextlib.contextmanager
def spinning(*cgroups):
    cpu = procfs.usable_cpus(cgroups[0].machine)[-1]
    with ready(*(one.workload("spin", seconds=600, cpu=cpu, nice=-10) for one in cgroups)) as spinners:
        for spinner in spinners:
            spinner.start()
        yield spinners


def wait_for_blame(exporter, victim, culprits):
    """Until the victim has waited half a second for one of `culprits`, which are names."""
    wait_for(lambda: exporter.scrape().value(CULPRIT, cgroup=victim, culprit=culprits, default=0) > 0.5,
             what=f"{victim} to blame {culprits}", interval=0.2)


def test_empty_cgroups_take_no_names(live, tree):
    tree.make_top(*(f"/system.slice/run-r{number}.scope" for number in range(550)))
    with Exporter(live, *tree.as_hierarchy()) as exporter:
        with spinning(*tree.make_top(*DOCKER)):
            wait_for_blame(exporter, *DOCKER)
        assert names(exporter.scrape()) - {"/", "/system.slice", "kernel", "other"} == set(DOCKER)
        assert names_full(exporter) == 0


def test_the_600th_name_can_be_a_culprit(live, tree):
    crowd = tree.make_top(*(f"/s{number}.service" for number in range(600)))
    with Exporter(live, *tree.as_hierarchy(), "--cgroup.max=1024") as exporter:
        run_in_each(crowd)
        wait_for(lambda: exporter.scrape().value(ENTRIES, map="cgroup_names") >= 600)
        [hog] = tree.make_top("/hog.service")
        hog.run_briefly()
        wait_for(lambda: hog.name in names(exporter.scrape()))
        used = hog.cpu_seconds()
        spin_together(crowd[0], hog, seconds=1)
        scrape = ranked(exporter, crowd[0])
        assert scrape.value(CULPRIT, cgroup=crowd[0].name, culprit=hog.name) == pytest.approx(
            hog.cpu_seconds() - used, rel=0.2)


def make_guests(tree):
    """24 units in each of 24 LXC guests, in both layouts."""
    guests = [f"/lxc.payload.guest{number}" if number % 2 else f"/lxc/{100 + number}" for number in range(24)]
    return tree.make_top(*(f"{guest}/system.slice/u{number}.service" for guest in guests for number in range(24)))


def guest_of(unit):
    return unit.name.partition("/system.slice")[0]


def run_until_named(exporter, units):
    """Returns the units that count under their guest."""
    def uncovered():
        present = names(exporter.scrape())
        return [unit.name for unit in units if not {unit.name, guest_of(unit)} & present]

    run_in_each(units)
    wait_for(lambda: not uncovered(), what="each unit or its guest to be named", interval=0.5)
    present = names(exporter.scrape())
    return [unit for unit in units if unit.name not in present]


def test_units_of_many_guests_fall_back_to_their_guest(live, tree):
    units = make_guests(tree)
    with Exporter(live, *tree.as_hierarchy()) as exporter:
        nameless = run_until_named(exporter, units)
        assert names_full(exporter) > 0
        assert exporter.log.count("raise --cgroup.max") == 1

        victim = nameless[0]
        hog = next(unit for unit in nameless if guest_of(unit) != guest_of(victim))
        growth, _ = measure(exporter, "sleep", cgroup=victim.folder, count=20, seconds=0.001)
        assert growth.value(f"{WAIT}_count", cgroup=guest_of(victim)) >= 18
        with spinning(victim, hog):
            wait_for_blame(exporter, victim.name, hog.name)


@pytest.mark.slow_on("host")
def test_a_victim_in_each_of_many_guests_is_told_its_culprit(live, tree):
    units, cpu = make_guests(tree), procfs.usable_cpus(live)[-1]

    def untold():
        blamed = {one.labels["cgroup"] for one in exporter.scrape().series(CULPRIT)
                  if one.value > 0.5 and one.labels["culprit"] in (hog.name, guest_of(hog))}
        return [victim.name for victim in victims if not {victim.name, guest_of(victim)} & blamed]

    with Exporter(live, *tree.as_hierarchy()) as exporter:
        nameless = run_until_named(exporter, units)
        hog = nameless[-1]
        # Where a guest has a unit without a name, that is its victim.
        victims = {guest_of(unit): unit for unit in units + nameless if guest_of(unit) != guest_of(hog)}.values()
        with spinning(hog), ready(*(one.workload("spin", seconds=600, cpu=cpu, nice=9) for one in victims)) as loads:
            for load in loads:
                load.start()
            wait_for(lambda: not untold(), what="each victim to blame the hog", interval=0.5)


@pytest.mark.parametrize("has_container", [False, True], ids=["alone", "with a container inside"])
def test_a_busy_newcomer_displaces_a_quiet_holder(live, tree, has_container):
    victim, *quiet = tree.make_top("/victim.service", *(f"/quiet{number}.service" for number in range(6)))
    with Exporter(live, *tree.as_hierarchy(), "--cgroup.max=8") as exporter, spinning(victim):
        wait_for(lambda: run_in_each(quiet) or len(names(exporter.scrape()) - {"/", "kernel", "other"}) == 7)
        hog, *_ = tree.make_top("/hog.service", *[f"/hog.service/{'ab' * 32}"] * has_container)
        with spinning(hog):
            wait_for_blame(exporter, victim.name, hog.name)
        assert len({one.name for one in quiet} & names(exporter.scrape())) == 5


def test_a_displaced_unit_s_guest_is_named_before_the_unit_runs_again(live, tree):
    """The unit runs while a slot is free, so nothing counts under the guest until the unit has lost that."""
    def wait_for_names(*wanted):
        wait_for(lambda: run_in_each(busier * 3) or set(wanted) <= names(exporter.scrape()), 20, interval=0.3)

    hog, unit, *busier = tree.make_top("/hog.service", "/lxc/100/system.slice/quiet.service",
                                       *(f"/s{number}.service" for number in range(6)))
    with Exporter(live, *tree.as_hierarchy(), "--cgroup.max=8") as exporter:
        unit.run_briefly()
        wait_for(lambda: unit.name in names(exporter.scrape()))
        wait_for_names(*(one.name for one in busier))
        with spinning(hog):
            wait_for_names(hog.name, "/lxc/100")


def test_a_job_that_ends_before_it_gets_the_name_that_it_won_is_counted(live, tree):
    quiet = tree.make_top(*(f"/quiet{number}.service" for number in range(7)))
    with Exporter(live, *tree.as_hierarchy(), "--cgroup.max=8") as exporter:
        wait_for(lambda: run_in_each(quiet) or len(names(exporter.scrape()) - {"/", "kernel", "other"}) == 7)
        [job] = tree.make_top("/job.scope")
        with spinning(job):
            wait_for(lambda: job.cpu_seconds() > 0.8)
        tree.remove(f".{job.name}")
        wait_for(lambda: names_full(exporter) > 0 or job.name in names(exporter.scrape()), 20)


@pytest.mark.slow_on("host", "6.1")
def test_dead_jobs_make_room_for_culprits_and_a_lack_of_room_is_counted(live, tree):
    """With 270 names, the node may have 450 culprits. Each job needs up to 20 of those, for two minutes."""
    def capacity():
        return exporter.scrape().value("sched_exporter_map_capacity", map="culprits")

    def refused():
        return exporter.scrape().value("sched_exporter_dropped_total", reason="culprit_names_full", default=0)

    idle = tree.make_top(*(f"/s{number}.service" for number in range(248)))
    victims = tree.make_top(*(f"/victim{number}.service" for number in range(20)))
    with Exporter(live, *tree.as_hierarchy()) as exporter:
        run_in_each(idle)
        wait_for(lambda: exporter.scrape().value(ENTRIES, map="cgroup_names") >= len(idle))
        with spinning(*victims):
            for number in range(30):
                [job] = tree.make_top(f"/run-r{number}.scope")
                with spinning(*[job] * 10):
                    wait_for(lambda: job.cpu_seconds() > 0.4)
                tree.remove(f".{job.name}")
                if refused():
                    break
        assert refused() > 0
        assert exporter.log.count("merge short jobs with --cgroup.merge") == 1

        before = capacity()
        for one in idle[:100]:
            tree.remove(f".{one.name}")
        wait_for(lambda: capacity() > before + 1000, 60, "the dead names to end before --cgroup.keep is over")


def test_a_stream_of_busy_jobs_leaves_the_services_their_names(live, tree):
    services = tree.make_top(*(f"/s{number}.service" for number in range(5)))
    with Exporter(live, *tree.as_hierarchy(), "--cgroup.max=8") as exporter:
        wanted, seen = {one.name for one in services}, set()
        wait_for(lambda: run_in_each(services) or wanted <= names(exporter.scrape()))
        for batch in range(4):
            jobs = tree.make_top(*(f"/run-r{batch}{number}.scope" for number in range(4)))
            spin_together(*jobs, seconds=1.5)
            for job in jobs:
                tree.remove(f".{job.name}")
            seen |= (present := names(exporter.scrape()))
            assert wanted <= present
        assert len([name for name in seen if name.startswith("/run-")]) > 2, "no slot was ever used again"
        assert names_full(exporter) > 0
