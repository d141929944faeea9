"""In-probe time of the working tree beside that of another commit, in total and by program."""

import functools

from bench import contenders, own
from bench.switch import long_waits, many_cgroups, overload, pingpong, whole_run
from bench.table import mean_of_places
from harness.cgroups import Tree
from harness.procfs import context_switches, pretend_cpus, softirqs

LARGE_HOST = ("large-host", "large-host-full")
SCENES = ("one-cpu", "two-cgroups", "two-cpus", "crowd", "long-waits", *LARGE_HOST, "softirq", "own-cpu")
GOALS = {"switch": 1, "softirq": 1.15}
TREE, COMMIT = "tree", "commit"


def make_scenes(machine, cgroups):
    """Maps each scene to its load, its unit, the rounds per attachment, and the attachments in each order.

    Where the kernel happens to put a program and its maps moves the time by a few percent, so each is attached anew
    several times.
    """
    apart = dict(cgroup=cgroups[0].folder, path=cgroups[1].folder, cpu=0)
    return {
        "one-cpu": (pingpong(machine, count=15_000, cpu=0), "switch", 3, 2),
        "two-cgroups": (pingpong(machine, count=15_000, **apart), "switch", 3, 2),
        "two-cpus": (pingpong(machine, count=3_000, peer=1, **apart), "switch", 3, 2),
        "crowd": (overload(machine, cgroups[:20]), "switch", 1, 2),
        "long-waits": (long_waits(machine, cgroups), "switch", 1, 2),
        "large-host": (pingpong(machine, count=15_000, **apart), "switch", 3, 2),
        "large-host-full": (many_cgroups(machine, cgroups), "switch", 1, 2),
        "softirq": (whole_run(machine, "packets", count=25_000, cpu=0), "softirq", 3, 2),
    }


def print_programs(typical, programs, revision):
    print(f"  {'program':<36} {'tree':>12} {revision:>12}")
    for program in programs:
        figures = [typical(lambda ns: ns[name][program]) for name in (TREE, COMMIT)]
        if max(figures) >= 0.05:
            print(f"  {program:<36}", *(f"{figure:>12.1f}" for figure in figures))
    print(f"  {'all':<36}", *(f"{typical(lambda ns: ns[name].total()):>12.1f}" for name in (TREE, COMMIT)))


def run(machine, table, revision, binary, scenes):
    counters = {"switch": lambda: context_switches(machine), "softirq": lambda: sum(softirqs(machine).values())}
    with contenders.statistics_on(machine), Tree(machine) as tree:
        known = make_scenes(machine, tree.make_all(*(f"c{i}" for i in range(200))))
        for scene in (one for one in scenes if one in known):
            load, unit, repeats, attachments = known[scene]
            # The depth only reaches down to the benchmark's own cgroups.
            flags = ["--cgroup.depth=8", *([pretend_cpus(machine, 256)] if scene in LARGE_HOST else [])]
            field = {TREE: lambda machine: contenders.exporter(machine, *flags),
                     COMMIT: lambda machine: contenders.exporter(machine, *flags, binary=binary)}
            rounds = [one for _ in range(attachments)
                      for one in contenders.race_by_program(machine, field, load, counters[unit], repeats)]
            typical = functools.partial(mean_of_places, rounds, places=attachments * len(field))
            print(f"\n{scene}, in ns per {unit}")
            print_programs(typical, sorted({program for ns in rounds for program in ns[TREE] + ns[COMMIT]}), revision)
            ratio = typical(lambda ns: ns[TREE].total() / ns[COMMIT].total())
            table.row(f"{scene}: time per {unit}, the tree's over that of {revision}", ratio, "x", at_most=GOALS[unit])
    if "own-cpu" in scenes:
        own.run(machine, table, revision, binary)
