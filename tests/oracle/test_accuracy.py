"""The exporter against an exact replay of the same run. `scripts/test tests/oracle -s` shows each run's errors."""

import math
import os
from collections import defaultdict

import pytest

from harness.blame import CAUSE, CULPRIT, DEEP, check_causes_add_up, named
from harness.cgroups import Tree
from harness.exporter import Exporter
from harness.guest import KERNELS
from harness.wait import wait_for
from oracle import scenes
from oracle.compare import KERNEL, figures, has_all_kernel_names
from oracle.replay import replay
from oracle.trace import Recorder, install

POINTS = {scenes.mix: 2, scenes.calm: 2, scenes.crowd: 5, scenes.first_throttle: 2, scenes.long_waits: 1}
SEEDS_PER_KERNEL = {scenes.mix: 6, scenes.calm: 1, scenes.crowd: 2, scenes.first_throttle: 2, scenes.long_waits: 1}
# A busy host can stop an emulated CPU for 10 ms between the recorder's reading of the clock and the exporter's.
# In these short scenes one such pause exceeds the bound, so their figures are the means of several plays.
PLAYS = {scenes.first_throttle: 4, scenes.long_waits: 2}
# The most blame that a guest's two CPUs keep to themselves: PENDING_MAX_NS each.
HELD_BACK_SECONDS = 2 * 2**20 / 1e9
# These have quotas, which Linux enforces in one way up to 6.17 and in another from 6.18.
DEFAULT_RUNS = {("5.10", scenes.mix, 4), ("6.1", scenes.crowd, 100), ("newest", scenes.mix, 302)}
DEFAULT_RUNS |= {("6.1", scenes.first_throttle, 100), ("6.1", scenes.first_throttle, 101),
                 ("6.1", scenes.long_waits, 100)}
# The exporter times x86's local timer interrupt only with --collector.hardirq. The other kernels run without it.
WITH_HARDIRQ = ("6.1", "newest")


def runs():
    """Each kernel has seeds of its own. SCHED_EXPORTER_SEEDS, such as "7 8 9", runs those on every kernel instead."""
    chosen = [int(seed) for seed in os.environ.get("SCHED_EXPORTER_SEEDS", "").split()]
    for index, kernel in enumerate(KERNELS):
        for make, count in SEEDS_PER_KERNEL.items():
            for seed in chosen or range(100 * index, 100 * index + count):
                marks = () if chosen or (kernel, make, seed) in DEFAULT_RUNS else pytest.mark.slow_on(kernel)
                yield pytest.param(kernel, make, seed, marks=marks, id=f"{kernel}-{make.__name__}-{seed}")


class Stage:
    """A guest with the recorder and the exporter attached."""

    def __init__(self, guest, recorder, exporter, device):
        self.guest, self.recorder, self.exporter, self.device = guest, recorder, exporter, device
        self.mix = install(guest, "mix")
        self.has_cpu_idle = guest.name != "5.10"

    def play(self, scene, tree):
        """Returns the replay's accounts, a scrape, and how many ticks the run may have met.

        Both cover the whole lives of the scene's tasks, and not the short runs that get the cgroups their names.
        """
        cgroups = dict(zip(scene.settings, tree.make_all(*scene.settings)))
        tree.enable_cpu_controller()
        cgroups["parent"].set("cgroup.subtree_control", "+cpu")
        idle = []
        for name, settings in scene.settings.items():
            for file, value in settings.items():
                if file != "cpu.idle" or self.has_cpu_idle:
                    cgroups[name].set(file, value)
                    idle += [cgroups[name].name] * (file == "cpu.idle")
        victims = named(self.exporter, *(cgroups[name] for name in scene.cgroups))
        before = self.settled_scrape(victims)
        ids = self.guest.run(f"stat -c %i {' '.join(one.folder for one in victims)}").stdout.split()
        tasks = " ".join(",".join(map(str, load._replace(cgroup=cgroups[load.cgroup].folder))) for load in scene.loads)
        with self.recorder.recording({int(number): one.name for number, one in zip(ids, victims)}) as events:
            self.guest.run(f"exec {self.mix} {scene.milliseconds} {self.device} {tasks}")
        accounts = replay(events, idle, counts_timer=self.guest.name in WITH_HARDIRQ)
        ticks = math.ceil((events[-1].time_ns - events[0].time_ns) / 1e9) + 1
        return {one.name: accounts[one.name] for one in victims}, self.settled_scrape(victims) - before, ticks

    def settled_scrape(self, victims):
        """A scrape after the tick has given out the culprits and kernel threads."""
        def settled():
            scrape = self.exporter.scrape()
            behind = [scrape.value(CAUSE, cgroup=one.name, cause=cause) - scrape.value(metric, cgroup=one.name)
                      for one in victims for cause, metric in (("neighbor", CULPRIT), ("kernel", KERNEL))
                      if metric == CULPRIT or not has_all_kernel_names(scrape, one.name)]
            return max(behind) < HELD_BACK_SECONDS and scrape

        return wait_for(settled, 10, "the culprits and kernel threads to add up to their causes", interval=0.2)


@pytest.fixture(scope="module")
def stage(guest):
    device = guest.run("dd if=/dev/zero of=/tmp/oracle-disk bs=1M count=1 && device=$(losetup -f) && "
                       "losetup $device /tmp/oracle-disk && echo $device").stdout.strip()
    flags = ["--collector.hardirq"] if guest.name in WITH_HARDIRQ else []
    # Programs run in the order of their attaching. The recorder is first, since its own run time hardly varies.
    with Recorder(guest) as recorder, Exporter(guest, DEEP, *flags) as exporter:
        yield Stage(guest, recorder, exporter, device)
    guest.run(f"losetup -d {device} && rm /tmp/oracle-*")


def mean_figures(stage, scene, plays):
    """Plays the scene in new cgroups each time. Maps each figure's name to the means of its values."""
    rows = defaultdict(list)
    for _ in range(plays):
        with Tree(stage.guest) as tree:
            accounts, scrape, ticks = stage.play(scene, tree)
        check_causes_add_up(scrape)
        for cgroup, account in accounts.items():
            for name, *values in figures(scrape, cgroup, account, ticks):
                rows[f"{cgroup} {name}".replace(f"{tree.name}/", "")].append(values)
    return {name: [sum(column) / plays for column in zip(*values)] for name, values in rows.items()}


@pytest.mark.parametrize("guest, make, seed", list(runs()), indirect=["guest"], scope="session")
def test_the_exporter_agrees_with_the_replay(guest, stage, make, seed):
    scene = make(seed)
    errors = [(abs(points), f"{points:+.2f} points, {name}: exporter {shown:.4f} s, replay {exact:.4f} s")
              for name, (shown, exact, points) in mean_figures(stage, scene, PLAYS.get(make, 1)).items()]
    print(f"\n{guest.name} {make.__name__} {seed}: worst error {max(errors)[1]}", end=" ")
    wrong = [text for points, text in errors if points > POINTS[make]]
    assert not wrong, "\n".join([*wrong, str(scene.settings)])
