"""A made-up host: plain folders that are laid out as cgroups and as kubelet's links."""

import shlex

from harness.exporter import Exporter
from harness.procfs import list_cpus

ID, PAUSE = "ab" * 32, "cd" * 32
UID = "0f1e2d3c-1111-2222-3333-444455556666"
SLICED = UID.replace("-", "_")
POD = f"/kubepods/pod{UID}"
MARKERS = {"v2": "cgroup.controllers", "hybrid": "unified/cgroup.controllers", "v1": "cpu/cpu.shares"}


class Node:
    """A host's /sys and /var/log, as a container would mount them."""

    def __init__(self, machine, mode="v2", cpus=None):
        self.machine = machine
        self.root = machine.tmpdir()
        marker = f"{self.root}/sys/fs/cgroup/{MARKERS[mode]}"
        self.hierarchy = marker.rpartition("/")[0]
        machine.run(f"mkdir -p {self.hierarchy} {self.root}/proc && touch {marker}")
        machine.write(f"{self.hierarchy}/release_agent", "")
        list_cpus(machine, f"{self.root}/sys", cpus)

    def make(self, *paths):
        self.machine.run(shlex.join(["mkdir", "-p", *(self.hierarchy + path for path in paths)]))

    def link(self, pod, container, container_id=ID, namespace="shop", uid=UID):
        name = f"{pod}_{namespace}_{container}-{container_id}"[:251] + ".log"
        folder, target = f"{self.root}/var/log/containers", f"/var/log/pods/{namespace}_{pod}_{uid}/{container}/0.log"
        self.machine.run(f"mkdir -p {folder} && ln -sf {target} {folder}/{name}")

    def put_process(self, path, command, pid, mounts=""):
        """Makes a process the only one in a cgroup. It takes the flag `procfs` for the exporter to see it."""
        self.make(path)
        self.machine.run(f"mkdir -p {self.root}/proc/{pid}")
        self.machine.write(f"{self.root}/proc/{pid}/comm", f"{command}\n")
        self.machine.write(f"{self.root}/proc/{pid}/mountinfo", mounts)
        self.machine.write(f"{self.hierarchy}{path}/cgroup.procs", f"{pid}\n")

    @property
    def procfs(self):
        return f"--path.procfs={self.root}/proc"

    def exporter(self, *flags):
        return Exporter(self.machine, f"--path.sysfs={self.root}/sys", f"--path.rootfs={self.root}", *flags)

    def info(self, *flags):
        with self.exporter(*flags) as exporter:
            return {one.labels["cgroup"]: one.labels for one in exporter.scrape().series("sched_cgroup_info")}
