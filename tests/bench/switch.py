"""In-probe time per context switch."""

from bench import contenders
from bench.table import mean_of_places
from harness.cgroups import Tree
from harness.procfs import context_switches as switches
from harness.wait import wait_for
from harness.workload import Workload, ready


def whole_run(machine, name, **flags):
    def load(mark):
        with Workload(machine, name, **flags) as workload:
            mark()
            workload.run()
            mark()
    return load


def pingpong(machine, **flags):
    return whole_run(machine, "pingpong", **flags)


def overload(machine, cgroups):
    """200 runnable tasks. Their start and end, which switch far more often, stay out of the figure."""
    def load(mark):
        with ready(*(cgroup.workload("spin", count=10, seconds=60) for cgroup in cgroups)) as spinners:
            for spinner in spinners:
                spinner.start()
            mark()
            before = switches(machine)
            wait_for(lambda: switches(machine) - before > 1000, interval=0.5)
            mark()
    return load


def compare(machine, table, case, load, at_least, rounds=5, flags=()):
    field = {"sched_exporter": lambda machine: contenders.exporter(machine, "--cgroup.depth=8", *flags),
             "libbpf-tools": contenders.tools, "floor": contenders.floor}
    rounds = list(contenders.race(machine, field, load, lambda: switches(machine), rounds))
    for name in field:
        table.row(f"{case}: {name}", mean_of_places(rounds, lambda ns: ns[name], len(field)), "ns")
    for name, goal in (("floor", None), ("sched_exporter", at_least)):
        ratio = mean_of_places(rounds, lambda ns: ns["libbpf-tools"] / ns[name], len(field))
        table.row(f"{case}: {name}, times cheaper than libbpf-tools", ratio, "x", at_least=goal)


def run(machine, table):
    compare(machine, table, "one CPU", pingpong(machine, count=50_000, cpu=0), at_least=5)
    compare(machine, table, "one CPU, no cgroups", pingpong(machine, count=50_000, cpu=0), 5, flags=["--cgroup.max=0"])
    with Tree(machine) as tree:
        cgroups = tree.make_all(*(f"c{i}" for i in range(20)))
        apart = dict(cgroup=cgroups[0].folder, path=cgroups[1].folder, cpu=0)
        compare(machine, table, "two cgroups", pingpong(machine, count=50_000, **apart), at_least=4.5)
        compare(machine, table, "two cgroups, two CPUs", pingpong(machine, count=8_000, peer=1, **apart), at_least=4.5)
        compare(machine, table, "overload", overload(machine, cgroups), at_least=2, rounds=3)
