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


def steady(machine, make_workloads, least_switches):
    """The workloads' start and end, which switch far more often, stay out of the figure."""
    def load(mark):
        with ready(*make_workloads()) as workloads:
            for workload in workloads:
                workload.start()
            mark()
            before = switches(machine)
            wait_for(lambda: switches(machine) - before > least_switches, interval=0.5)
            mark()
    return load


def overload(machine, cgroups):
    """200 runnable tasks."""
    return steady(machine, lambda: [cgroup.workload("spin", count=10, seconds=60) for cgroup in cgroups], 1000)


def long_waits(machine, cgroups):
    """Twelve busy tasks on one CPU, and one that wakes every 0.4 ms. So each wait has many runs to blame."""
    def make_workloads():
        return [cgroups[0].workload("ticker", seconds=60, pause=0.0004, busy=0.00001, policy="fifo", cpu=0),
                *(cgroup.workload("spin", seconds=60, cpu=0) for cgroup in cgroups[1:13])]
    return steady(machine, make_workloads, 4000)


def many_cgroups(machine, cgroups):
    """Each cgroup has a thread on one CPU that wakes every 10 ms."""
    return steady(machine, lambda: [one.workload("ticker", seconds=60, pause=0.01, cpu=0) for one in cgroups], 20000)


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
