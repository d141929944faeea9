"""A guest laid out as a real node: services that measure their own delay, and the tools that cures call for."""

import contextlib
import json
import os
import shlex
import signal
import struct
import time
import uuid
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from harness.cgroups import Cgroup, mount_point
from harness.machine import find_tool
from harness.wait import wait_for

# A guest has no systemd, Docker or Kubernetes. Its stand-ins note their words, and Node does what the real ones would.
TOOLS = ("systemctl", "docker", "kubectl")
STAND_IN = """#!/bin/sh
{ printf '%s\\0' "${0##*/}" "$@"; echo; } >>"${0%/*}/calls"
"""
# Busybox's shell prefers its own applets to the PATH, and they lack options. These need only the C library.
REAL_TOOLS = ("dash", "taskset", "xargs")
PROPERTIES = {"CPUWeight": "cpu.weight", "CPUQuota": "cpu.max", "AllowedCPUs": "cpuset.cpus",
              "MemoryHigh": "memory.high"}
PERIOD_US = 100000


def make_rootfs(guest):
    """A directory with a place for kubelet's links, and with the tools in bin."""
    rootfs = guest.tmpdir()
    guest.run(f"mkdir -p {rootfs}/var/log/containers {rootfs}/bin")
    for tool in TOOLS:
        guest.write(f"{rootfs}/bin/{tool}", STAND_IN)
    for tool in REAL_TOOLS:
        guest.write(f"{rootfs}/bin/{tool}", Path(find_tool(tool)).read_bytes())
    guest.run(f"chmod +x {rootfs}/bin/*")
    return rootfs


def weight_of_shares(shares):
    """As kubelet and runc convert cgroup v1's shares."""
    return 1 + (min(max(shares, 2), 262144) - 2) * 9999 // 262142


def weight_of_request(cpus):
    return weight_of_shares(int(cpus * 1024))


def quota_of(cpus):
    return f"{round(cpus * PERIOD_US) if cpus else 'max'} {PERIOD_US}"


def cpus_of(quantity):
    return float(quantity[:-1]) / 1000 if quantity.endswith("m") else float(quantity)


class Service:
    """A `serve` workload. See tests/workloads/serve.c."""

    def __init__(self, cgroup, file, **flags):
        self.cgroup = cgroup
        self.workload = cgroup.workload("serve", path=file, **flags)
        self._file = file
        self._counts_waits_only = False

    def count_waits_only(self):
        """Takes the delay from schedstat, which leaves out how late an emulated timer fires. For a single thread."""
        self._counts_waits_only = True

    def totals(self):
        requests, delay_ns = struct.unpack("QQ", self.cgroup.machine.read_bytes(self._file))
        if self._counts_waits_only:
            delay_ns = int(self.cgroup.machine.read(f"/proc/{self.workload.pid}/schedstat").split()[1])
        return requests, delay_ns / 1e9, time.monotonic()

    def delay_since(self, totals):
        """Seconds for each request. One that has taken all of the time and is not done counts as it stands."""
        requests, delay, elapsed = (now - then for now, then in zip(self.totals(), totals))
        return delay / requests if requests else elapsed

    def finish_requests(self, count):
        done = self.totals()[0] + count
        wait_for(lambda: self.totals()[0] >= done, what=f"{self.cgroup.name} to serve {count} requests")


class Pod(NamedTuple):
    name: str
    qos: str
    cgroup: Cgroup
    container: Cgroup

    @property
    def metric_name(self):
        return f"k8s/shop/{self.name}/main"


class Node(contextlib.ExitStack):
    """One scene's cgroups and loads, which go at the end of a `with` block. `rootfs` is the exporter's."""

    def __init__(self, guest, rootfs):
        super().__init__()
        assert guest.is_guest
        self.guest = guest
        self.root = Cgroup(guest, mount_point(guest), "")
        self.cgroups = {}
        self.loads = {}
        self._rootfs = rootfs
        self._folder = guest.tmpdir()
        self._requests = {}
        self.callback(self._keep_controllers, self.controllers())

    def __exit__(self, *exception):
        # All at once, because a starved load cannot end before the one that starves it.
        for load in self.loads.values():
            load.process.signal(signal.SIGKILL)
        return super().__exit__(*exception)

    def controllers(self):
        return set(self.guest.read(f"{self.root.folder}/cgroup.subtree_control").split())

    def _keep_controllers(self, kept):
        for name in self.controllers() - kept:
            self.root.set("cgroup.subtree_control", f"-{name}")

    def cgroup(self, path):
        """Makes it and its ancestors, each with the controllers that the root has turned on."""
        if path not in self.cgroups:
            if parent := os.path.dirname(path).rstrip("/"):
                self.cgroup(parent).set("cgroup.subtree_control", " ".join(f"+{one}" for one in self.controllers()))
            made = self.cgroups[path] = Cgroup(self.guest, self.root.folder, path)
            self.guest.run(f"mkdir {shlex.quote(made.folder)}")
            if not parent:
                self.callback(self._remove, made)
        return self.cgroups[path]

    def _remove(self, top):
        command = f"find {shlex.quote(top.folder)} -depth -type d -exec rmdir {{}} +"
        wait_for(lambda: self.guest.run(command, check=False).status == 0, what=f"{top.name} to empty")

    def controller(self, name):
        """Comes before the scene's cgroups."""
        self.root.set("cgroup.subtree_control", f"+{name}")

    def load(self, path, comm, workload="spin", **flags):
        """An endless load, by default on CPU 1."""
        flags = {"cpu": 1, "nice": 0, "seconds": 600, "comm": comm, **flags}
        self.loads[comm] = self.enter_context(self.cgroup(path).workload(workload, **flags))

    def service(self, path, comm="server", **flags):
        flags = {key: value for key, value in {"cpu": 1, "nice": 0, **flags}.items() if value is not None}
        service = Service(self.cgroup(path), f"{self._folder}/{comm}", comm=comm, **flags)
        self.loads[comm] = self.enter_context(service.workload)
        return service

    def pod(self, name, qos, request):
        """As kubelet's systemd driver makes it, with one container."""
        uid, container = str(uuid.uuid4()), uuid.uuid4().hex * 2
        self.guest.run(f"ln -s /var/log/pods/shop_{name}_{uid}/main/0.log "
                       f"{self._rootfs}/var/log/containers/{name}_shop_main-{container}.log")
        parent = "kubepods" if qos == "guaranteed" else f"kubepods-{qos}.slice/kubepods-{qos}"
        path = f"/kubepods.slice/{parent}-pod{uid.replace('-', '_')}.slice"
        pod = Pod(name, qos, self.cgroup(path), self.cgroup(f"{path}/cri-containerd-{container}.scope"))
        # The node's allocatable CPUs.
        self.cgroup("/kubepods.slice").set("cpu.weight", weight_of_request(2))
        self._request(pod, request)
        return pod

    def _request(self, pod, cpus):
        self._requests[pod] = cpus
        for cgroup in pod.cgroup, pod.container:
            cgroup.set("cpu.weight", weight_of_request(cpus))
        if burstable := [cpus for one, cpus in self._requests.items() if one.qos == "burstable"]:
            self.cgroup("/kubepods.slice/kubepods-burstable.slice").set("cpu.weight", weight_of_request(sum(burstable)))

    def paste(self, commands):
        """Runs each line in a shell, as an operator would."""
        assert commands
        tools = f"{self._rootfs}/bin"
        for command in commands:
            self.guest.write(f"{tools}/calls", "")
            self.guest.run(f"PATH={tools}:$PATH dash -c {shlex.quote(command)}")
            for call in self.guest.read(f"{tools}/calls").split("\0\n")[:-1]:
                tool, *words = call.split("\0")
                getattr(self, f"_{tool}")(*words)

    def _systemctl(self, *words):
        verb, unit, *properties = (word for word in words if word not in ("--runtime", "--"))
        assert verb == "set-property" and properties, words
        [cgroup] = [one for path, one in self.cgroups.items() if os.path.basename(path) == unit]
        for name, _, value in (one.partition("=") for one in properties):
            file = PROPERTIES[name]
            if name == "CPUQuota":
                assert value == "" or value.endswith("%"), words
                value = quota_of(float(value[:-1] or 0) / 100)
            # systemd turns on the controller that a property needs.
            for above in reversed(PurePosixPath(cgroup.name).parents):
                self.root.set(f".{above}/cgroup.subtree_control", f"+{file.partition('.')[0]}")
            cgroup.set(file, value)

    def _docker(self, verb, *words):
        assert verb == "update"
        *options, container = (part for word in words for part in word.split("="))
        [cgroup] = [one for path, one in self.cgroups.items() if f"/docker-{container}" in path]
        for option, value in zip(options[::2], options[1::2], strict=True):
            file, convert = {"--cpu-shares": ("cpu.weight", lambda: weight_of_shares(int(value))),
                             "--cpus": ("cpu.max", lambda: quota_of(float(value))),
                             "--cpu-quota": ("cpu.max", lambda: quota_of(max(int(value), 0) / PERIOD_US)),
                             "--cpuset-cpus": ("cpuset.cpus", lambda: value)}[option]
            cgroup.set(file, convert())

    def _kubectl(self, *words):
        def after(*flags):
            [value] = [following for word, following in zip(words, words[1:]) if word in flags]
            return value

        assert (after("-n", "--namespace"), after("patch")) == ("shop", "pod"), words
        [pod] = [one for one in self._requests if one.name == after("pod")]
        [container] = json.loads(after("-p", "--patch"))["spec"]["containers"]
        assert container["name"] == "main"
        if pod.qos == "guaranteed":
            assert container["resources"]["requests"] == container["resources"]["limits"], "a resize keeps the class"
        for kind, values in container["resources"].items():
            if kind == "requests":
                self._request(pod, cpus_of(values["cpu"]))
            else:
                assert kind == "limits"
                for cgroup in pod.cgroup, pod.container:
                    cgroup.set("cpu.max", quota_of(cpus_of(values["cpu"])))
