"""Drives the programs in tests/workloads."""

import contextlib
import shlex
import signal
from collections import defaultdict

from harness.priority import favor


class Report:
    """What a workload measured. `report.NAME` is the total of its NAME lines, and `each(NAME)` lists them."""

    def __init__(self, output):
        self._values = defaultdict(list)
        for name, value in (line.split() for line in output.splitlines()[1:]):
            self._values[name].append(float(value))

    def each(self, name):
        if name not in self._values:
            raise AttributeError(f"the workload reported no {name}")
        return self._values[name]

    def __getattr__(self, name):
        return sum(self.each(name))


class Workload:
    """Ready but held on entering a `with` block, so that its start-up stays out of a measurement.

    Keywords are its flags: Workload(machine, "sleep", count=500, seconds=0.0025, nice=5, cpu=0). A negative nice
    value also puts it ahead of the host's other work.
    """

    def __init__(self, machine, name, **flags):
        self._machine = machine
        self._command = shlex.join([machine.program("workload"), name, *(f"--{k}={v}" for k, v in flags.items())])
        self.flags = flags
        self._nice = flags.get("nice", 0)
        self.process = None

    @property
    def pid(self):
        return self.process.pid

    def __enter__(self):
        self.process = self._machine.spawn(self._command)
        try:
            if self._nice < 0 and not self._machine.is_guest:
                favor(self.pid, self._nice)
            assert self.process.readline() == "ready", self.process.describe()
        except BaseException:
            self.process.kill()
            raise
        return self

    def __exit__(self, *exception):
        self.process.kill()

    def start(self):
        self.process.send()

    def finish(self):
        assert self.process.wait() == 0, self.process.describe()
        return Report(self.process.stdout)

    def finish_early(self):
        """Ends a `spin` now, with its report."""
        self.process.signal(signal.SIGUSR1)
        return self.finish()

    def run(self):
        self.start()
        return self.finish()


@contextlib.contextmanager
def ready(*workloads):
    with contextlib.ExitStack() as stack:
        yield [stack.enter_context(workload) for workload in workloads]


def run_together(workloads):
    for workload in workloads:
        workload.start()
    return [workload.finish() for workload in workloads]


def overlap_seconds(reports):
    """For how long all of these workloads ran at once, by their own clock."""
    return min(one.start_seconds + one.wall_seconds for one in reports) - max(one.start_seconds for one in reports)


def span_seconds(reports):
    """From the first start to the last end."""
    return max(one.start_seconds + one.wall_seconds for one in reports) - min(one.start_seconds for one in reports)


def measure(exporter, name, **flags):
    """Runs one workload between two scrapes. Returns the growth of the metrics and the workload's Report."""
    with Workload(exporter.machine, name, **flags) as workload:
        before = exporter.scrape()
        report = workload.run()
    return exporter.scrape() - before, report
