"""Answers of /summary and /history with figures that a test chooses. test_real.py compares them with real ones."""

# 2027-01-15T08:00:00Z
NOW = 1_800_000_000
CAUSES = "unknown", "idle", "kernel", "neighbor", "self", "low_priority", "interrupt", "steal"
COMMANDS = ["systemctl set-property app.slice CPUWeight=1000", "systemctl set-property db.service CPUWeight=1000"]


def distribution(name, count=10000, **fields):
    quantiles = {"p50": 9e-05, "p90": 0.00012, "p99": 0.029, "p999": 0.031}
    return {"name": name, "count": count, "seconds": count * 0.00209, "slow_share": 0.1 if count else 0,
            **(quantiles if count else dict.fromkeys(quantiles)), **fields}


def amounts(by_name):
    return [{"name": name, "seconds": seconds} for name, seconds in by_name.items()]


def cgroup(name, causes=None, culprits=None, **fields):
    causes = dict.fromkeys(CAUSES, 0) | (causes or {})
    return {"cgroup": name, "path": name, "command": "", "alias": "", "title": name.rpartition("/")[2],
            "oncpu_seconds": 1, "wait_seconds": sum(causes.values()) - causes["low_priority"], "throttled_seconds": 0,
            "lost_share": 0.5, "causes": causes, "interrupted": {"interrupt": 0, "steal": 0},
            "blocked": {"iowait": 0, "uninterruptible": 0}, "culprits": amounts(culprits or {}), "kernel_threads": [],
            "threads": [], "waits": distribution("all"), **fields}


def finding(name="/db.service", text="db.service lost 81% of its time to build.service.", commands=COMMANDS):
    return {"cgroup": name, "level": "bad", "cause": "neighbor", "text": text,
            "cure": {"advice": "Raise its CPU weight.", "commands": commands}}


def task(comm="api", cgroup="/a", tid=9, is_realtime=False):
    return {"comm": comm, "tid": tid, "cgroup": cgroup, "is_realtime": is_realtime}


def stall(**fields):
    return {"wait_seconds": 2.1, "at_unix": NOW - 3, "is_ongoing": False, "cpu": 1, "task": task(), "held_by": "task",
            "held_seconds": 1.5, "ran": task("make", "/b", 7, True), **fields}


def summary(**fields):
    return {"host": "node7", "version": "1.2.3", "to_unix": NOW, "seconds": 10, "state": "measuring", "level": "bad",
            "headline": "db.service is delayed by build.service", "notes": [], "cpus": 2, "has_cgroups": True,
            "has_profiles": False, "findings": [finding()], "more_findings": 0,
            "waits": [distribution("all"), distribution("wakeup"),
                      *(distribution(name, 0) for name in ("preempted", "low_priority", "throttled"))],
            "oncpu": [distribution("blocked")], "offcpu": [distribution("sleep")], "softirqs": [], "functions": [],
            "hits": [], "dropped": [], "longest_wait_seconds": 0.031, "oldest_wait_seconds": 0,
            "cgroups": [cgroup("/db.service", {"neighbor": 4}, {"/build.service": 4})], "idle_cgroups": [],
            "stalls": [stall()], **fields}


def many_cgroups(count):
    """Most lost time first, and the fewer seconds one waits, the more it runs."""
    return [cgroup(f"/{i}.service", {"neighbor": i / 100}, {"/hog": i / 100}, oncpu_seconds=(count + 1 - i) / 100)
            for i in range(count, 0, -1)]


class History:
    """A record each second, with 900 wakeups of 0.1 ms. The one up to `spike` also has 100 preemptions of 20 ms."""

    def __init__(self):
        self.start, self.now, self.spike = NOW - 900, NOW, NOW - 50
        self.asked = []

    def __call__(self, seconds):
        self.asked.append(int(seconds))
        return {"now_unix": self.now + 0.5, "records": [
            {"from_unix": start, "to_unix": start + 1, "wakeup": [0] * 7 + [900], "low_priority": [], "throttled": [],
             "preempted": [0] * 15 + [100] if start + 1 == self.spike else []}
            for start in range(max(self.start, self.now - int(seconds)), self.now)]}
