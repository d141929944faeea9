"""Cgroups of a test's own, below the one that the test runs in."""

import itertools
import os
import re
import shlex

from harness.wait import wait_for
from harness.workload import Workload

SERIAL = itertools.count()


def mount_point(machine):
    return re.search(r"^(?:\S+ ){4}(\S+) .* - cgroup2 ", machine.read("/proc/self/mountinfo"), re.M)[1]


class Cgroup:
    """`name` is its path within the hierarchy, and `folder` the whole one."""

    def __init__(self, machine, mount, name):
        self.machine = machine
        self.name = name
        self.folder = mount + name

    def set(self, file, value):
        self.machine.write(f"{self.folder}/{file}", str(value))

    def add(self, pid):
        self.set("cgroup.procs", pid)

    def cpu_seconds(self):
        return int(re.search(r"usage_usec (\d+)", self.machine.read(f"{self.folder}/cpu.stat"))[1]) / 1e6

    def run_briefly(self):
        """A cgroup has series only once something has run in it."""
        self.machine.run(f"echo $$ >{shlex.quote(self.folder)}/cgroup.procs && sleep 0.001")

    def workload(self, name, **flags):
        return Workload(self.machine, name, cgroup=self.folder, **flags)


class Tree(Cgroup):
    """A new cgroup, removed with all below it at the end of a `with` block."""

    def __init__(self, machine):
        own = re.search(r"^0::(.*)$", machine.read("/proc/self/cgroup"), re.M)[1].rstrip("/")
        self.mount = mount_point(machine)
        self._has_changed_root = False
        super().__init__(machine, self.mount, f"{own}/test-{os.getpid()}-{next(SERIAL)}")

    def __enter__(self):
        self.machine.run(f"mkdir {self.folder}")
        return self

    def __exit__(self, *exception):
        self.remove(".")
        if self._has_changed_root:
            self.machine.write(f"{self.mount}/cgroup.subtree_control", "-cpu")

    def enable_cpu_controller(self):
        """For guests only, as it changes the root cgroup until the end of the `with` block."""
        assert self.machine.is_guest
        if "cpu" not in self.machine.read(f"{self.mount}/cgroup.subtree_control").split():
            self.machine.write(f"{self.mount}/cgroup.subtree_control", "+cpu")
            self._has_changed_root = True
        self.set("cgroup.subtree_control", "+cpu")

    def as_hierarchy(self):
        """Flags that make this the exporter's whole hierarchy, so that other cgroups neither take nor free a name."""
        sysfs = self.machine.tmpdir()
        self.machine.run(f"mkdir {sysfs}/fs && ln -s {self.folder} {sysfs}/fs/cgroup && ln -s /sys/devices {sysfs}")
        return f"--path.sysfs={sysfs}", "--filter.cgroup=/"

    def make_top(self, *paths):
        """Cgroups whose names are their paths below this one, as they are under as_hierarchy()."""
        return [Cgroup(self.machine, self.folder, made.name.removeprefix(self.name))
                for made in self.make_all(*(path.lstrip("/") for path in paths))]

    def make_all(self, *names):
        cgroups = [Cgroup(self.machine, self.mount, f"{self.name}/{name}") for name in names]
        self.machine.run(shlex.join(["mkdir", "-p", *(cgroup.folder for cgroup in cgroups)]))
        return cgroups

    def make(self, name):
        return self.make_all(name)[0]

    def remove(self, name):
        folder = shlex.quote(os.path.normpath(f"{self.folder}/{name}"))
        # A killed task leaves its cgroup a moment after its parent has reaped it.
        wait_for(lambda: self.machine.run(f"find {folder} -depth -type d -exec rmdir {{}} +", check=False).status == 0,
                 what=f"{folder} to empty")
