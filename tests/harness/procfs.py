"""The kernel's own counters, as a reference for the exporter's."""

import os
import re


def context_switches(machine):
    return int(re.search(r"^ctxt (\d+)$", machine.read("/proc/stat"), re.MULTILINE)[1])


def softirqs(machine):
    """Maps each vector, in lower case, to its runs on all CPUs."""
    rows = (line.split() for line in machine.read("/proc/softirqs").splitlines()[1:])
    return {name.rstrip(":").lower(): sum(map(int, counts)) for name, *counts in rows}


def uptime_and_idle_seconds(machine):
    """The idle time is summed over all CPUs."""
    return tuple(map(float, machine.read("/proc/uptime").split()))


def parse_cpu_list(text):
    spans = (span.split("-") for span in text.strip().split(","))
    return [cpu for span in spans for cpu in range(int(span[0]), int(span[-1]) + 1)]


def online_cpus(machine):
    return parse_cpu_list(machine.read("/sys/devices/system/cpu/online"))


def usable_cpus(machine):
    """Those that a workload may be pinned to: a container can have fewer than are online."""
    return online_cpus(machine) if machine.is_guest else sorted(os.sched_getaffinity(0))


def run_delay_seconds(machine, pid):
    """How long a process's main thread has waited for a CPU, in waits that have ended."""
    return int(machine.read(f"/proc/{pid}/schedstat").split()[1]) / 1e9


def task_state(machine, pid):
    return machine.read(f"/proc/{pid}/stat").rpartition(")")[2].split()[0]


def thread_ids(machine, pid):
    return set(map(int, machine.run(f"ls /proc/{pid}/task").stdout.split()))


def privileges(machine, pid):
    """The privileges of every thread, which must all be the same."""
    text = machine.run(f"cat /proc/{pid}/task/*/status", check=False).stdout
    pairs = set(re.findall(r"^(Uid|Gid|Groups|Cap\w+|NoNewPrivs):[ \t]*(.*?) ?$", text, re.M))
    assert len(pairs) == len(dict(pairs))
    return {key: int(value, 16) if key.startswith("Cap") else value for key, value in pairs}


def list_cpus(machine, sysfs, count=None):
    """Writes the lists of CPUs into a made-up sysfs: so many, or else the machine's own."""
    machine.run(f"mkdir -p {sysfs}/devices/system/cpu")
    for which in ("possible", "online"):
        path = f"devices/system/cpu/{which}"
        machine.write(f"{sysfs}/{path}", f"0-{count - 1}\n" if count else machine.read(f"/sys/{path}"))


def pretend_cpus(machine, count):
    """A flag that makes the exporter size itself for so many CPUs. The cgroups that it sees are the real ones."""
    sysfs = machine.tmpdir()
    machine.run(f"ln -s /sys/fs {sysfs}")
    list_cpus(machine, sysfs, count)
    return f"--path.sysfs={sysfs}"
