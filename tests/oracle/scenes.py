"""Random mixes of cgroups and tasks. A seed always gives the same mix."""

import os
import random
from typing import NamedTuple

# With the root, a victim then has at most five neighbors, so no culprit has to give up its name and its series.
MAX_CGROUPS = 5
CROWD = 200
BOTH_CPUS = 3


class Load(NamedTuple):
    """One process, with the fields of `struct task` in mix.c."""

    cgroup: str
    work: str
    policy: int
    nice: int
    cpu_mask: int
    run_us: int
    sleep_us: int
    peer: int
    seed: int


class Scene(NamedTuple):
    settings: dict  # for each cgroup, parents first, its files and their values
    loads: list
    milliseconds: int

    @property
    def cgroups(self):
        """Those that have tasks."""
        return sorted({load.cgroup for load in self.loads})


def random_settings(rng, may_be_idle):
    settings = {"cpu.weight": rng.choice((25, 50, 100, 100, 200, 400))}
    if rng.random() < 0.3:
        # The kernel's clock and the recorder differ by 0.2 ms of emulated time on each throttle, so periods are long.
        period_us = rng.choice((50_000, 100_000, 100_000))
        settings["cpu.max"] = f"{int(period_us * rng.uniform(0.15, 0.6))} {period_us}"
    if may_be_idle and rng.random() < 0.1:
        settings["cpu.idle"] = 1
    return settings


def random_cgroups(rng, count):
    """The settings of `count` cgroups for tasks, and of a parent that some of them share."""
    names = [f"parent/{letter}" if rng.random() < 0.4 else letter for letter in "abcde"[:count]]
    return names, {name: random_settings(rng, may_be_idle=name != names[0]) for name in ("parent", *names)}


def random_load(rng, cgroup, work, tasks):
    policy, nice = rng.choices(
        [(os.SCHED_OTHER, 0), (os.SCHED_OTHER, rng.randint(-10, 9)), (os.SCHED_OTHER, rng.randint(10, 19)),
         (os.SCHED_BATCH, 0), (os.SCHED_IDLE, 0), (os.SCHED_FIFO, 0)], weights=(10, 4, 1, 2, 1, 2))[0]
    run_us = rng.choice((100, 500, 2000, 10_000))
    sleep_us = rng.choice((0, 1000, 5000, 20_000, 50_000))
    peer = rng.randrange(tasks) if work == "move" or rng.random() < 0.3 else -1
    if policy == os.SCHED_FIFO or work == "move":
        sleep_us = max(sleep_us, 8 * run_us, 5000)
    return Load(cgroup, work, policy, nice, rng.choice((1, 2, BOTH_CPUS, BOTH_CPUS)), run_us, sleep_us, peer,
                rng.getrandbits(31))


def mix(seed):
    """From 5 to 20 tasks. At least one raises softirqs, and one keeps a kernel thread busy."""
    rng = random.Random(seed)
    names, settings = random_cgroups(rng, rng.randint(3, MAX_CGROUPS))
    works = ["packets", "disk", *rng.choices(("spin", "yield", "move", "packets"), (12, 1, 1, 1), k=rng.randint(3, 18))]
    homes = [*names, *rng.choices(names, k=len(works) - len(names))]
    rng.shuffle(homes)
    return Scene(settings, [random_load(rng, home, work, len(works)) for home, work in zip(homes, works)], 2000)


def calm(seed):
    """A mix whose tasks mostly sleep, so that their waits are wakeups of idle CPUs.

    It has no quotas, because these waits are about as short as the doubt about when a throttle ends.
    """
    scene = mix(seed)
    settings = {name: {file: value for file, value in files.items() if file != "cpu.max"}
                for name, files in scene.settings.items()}
    loads = [load._replace(work="spin", run_us=50, sleep_us=800 * len(scene.loads)) for load in scene.loads]
    return scene._replace(settings=settings, loads=loads)


def crowd(seed):
    """A mix, and 200 more tasks that never sleep."""
    rng, scene = random.Random(f"crowd {seed}"), mix(seed)
    spinners = [Load(rng.choice(scene.cgroups), "spin", os.SCHED_OTHER, rng.choice((0, 0, 0, -3, 3)),
                     rng.choice((1, 2, BOTH_CPUS, BOTH_CPUS)), 1000, 0, -1, 0) for _ in range(CROWD)]
    return scene._replace(loads=scene.loads + spinners)


def on_each_cpu(rng, cgroup, count, run_us, sleep_us, policy=os.SCHED_OTHER):
    return [Load(cgroup, "spin", policy, 0, cpu_mask, run_us, sleep_us, -1, rng.getrandbits(31))
            for cpu_mask in (1, 2) for _ in range(count)]


def first_throttle(seed):
    """A victim waits across its first throttle. Those that use up the quota often do so just as they go to sleep."""
    rng = random.Random(seed)
    settings = {"parent": {"cpu.max": "100000 500000"}, "parent/a": {"cpu.weight": 1},
                "parent/b": {"cpu.weight": 10000}}
    # Any doubt about when a throttle began counts once for each task that was waiting, so there are few.
    spenders = on_each_cpu(rng, "parent/b", 2, 700, 100, os.SCHED_BATCH)
    return Scene(settings, on_each_cpu(rng, "parent/a", 1, 1000, 0) + spenders, 900)


def long_waits(seed):
    """A victim has too few waits for samples to average out, and in each its neighbors take dozens of turns."""
    rng = random.Random(seed)
    settings = {"parent": {}, "a": {"cpu.weight": 10}, "b": {}, "c": {}, "d": {}}
    neighbors = [load for name in "bcd" for load in on_each_cpu(rng, name, 2, 1000, 1000, os.SCHED_BATCH)]
    return Scene(settings, on_each_cpu(rng, "a", 1, 1000, 0) + neighbors, 500)
