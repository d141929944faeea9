"""Replays a trace, and gives each instant of each wait to what held the CPU, as docs/causes.md defines it.

Each CPU keeps a running total of nanoseconds for everything that has held it. A stretch of a wait is then the
difference between two copies of those totals, so nothing is sampled and no history runs out.

The replay never asks the kernel whether a task blocked. Every switch-out starts a wait, and a wakeup that comes before
the next switch-in shows that it was a sleep.
"""

import os
from collections import Counter, defaultdict
from dataclasses import dataclass, field

from oracle.trace import Kind, LostEvents

# What holds a CPU: one of these, ("kernel", FAMILY) or ("cgroup", NAME).
INTERRUPT, IDLE, UNKNOWN = ("interrupt", ""), ("idle", ""), ("unknown", "")
FAIR = (os.SCHED_OTHER, os.SCHED_BATCH, os.SCHED_IDLE)


@dataclass
class Account:
    """One cgroup's figures, in nanoseconds."""

    causes: Counter = field(default_factory=Counter)
    culprits: Counter = field(default_factory=Counter)
    kernel_threads: Counter = field(default_factory=Counter)
    throttled: int = 0
    oncpu: int = 0
    interrupted: int = 0


def is_kernel(task):
    return bool(task.kthread) and task.cgroup == "/"


def name_of(task):
    return "kernel" if is_kernel(task) else task.cgroup


def holder_of(task):
    if task.tid == 0:
        return IDLE
    if is_kernel(task):
        return "kernel", task.kthread.partition("/")[0].rstrip("0123456789-_:.")
    return "cgroup", task.cgroup


class Cpu:
    def __init__(self):
        self.task = None  # until its first switch
        self.depth = {Kind.SOFTIRQ: 0, Kind.HARDIRQ: 0}
        self.at_switch = {}
        self._held = {}
        self._since_ns = 0

    def advance(self, now_ns):
        """Brings the totals up to now, and returns them."""
        holder = self._holder()
        self._held[holder] = self._held.get(holder, 0) + now_ns - self._since_ns
        self._since_ns = now_ns
        return self._held

    def _holder(self):
        if not self.task:
            return UNKNOWN
        if self.depth[Kind.HARDIRQ] or self.depth[Kind.SOFTIRQ] and not self.task.kthread.startswith("ksoftirqd/"):
            return INTERRUPT
        return holder_of(self.task)


def growth(totals, earlier):
    return {holder: grown for holder, total in totals.items() if (grown := total - earlier.get(holder, 0))}


class Wait:
    def __init__(self, task, totals, may_be_asleep=False):
        self.task = task
        self.cpu = task.cpu
        self.may_be_asleep = may_be_asleep
        self.totals = dict(totals)
        self.held = Counter()
        self.throttled = 0


class Replay:
    def __init__(self, idle_cgroups, counts_timer):
        self.accounts = defaultdict(Account)
        self._idle_cgroups = idle_cgroups
        self._counts_timer = counts_timer
        self._cpus = defaultdict(Cpu)
        self._waits = {}
        self._throttles = Counter()  # how many quotas hold each (group, cpu)
        self._stopping = set()  # those of them that have stopped a task
        self._now_ns = 0

    def apply(self, event):
        self._now_ns = event.time_ns
        match event.kind:
            case Kind.SWITCH:
                self._switch(event.cpu, *event.subjects, is_preemption=event.value)
            case Kind.WAKING | Kind.WAKEUP:
                self._wake(*event.subjects)
            case Kind.MIGRATE:
                self._migrate(*event.subjects, event.value)
            case Kind.SOFTIRQ | Kind.HARDIRQ:
                self._interrupt(self._cpus[event.cpu], event.kind, event.value)
            case Kind.TIMER if self._counts_timer:
                self._interrupt(self._cpus[event.cpu], Kind.HARDIRQ, event.value)
            case Kind.THROTTLE:
                self._throttle(*event.subjects, event.cpu, event.value)

    def _require(self, condition, otherwise):
        if not condition:
            raise LostEvents(f"at {self._now_ns} ns, {otherwise}")

    def _totals(self, cpu):
        return self._cpus[cpu].advance(self._now_ns)

    def _switch(self, number, previous, following, is_preemption):
        cpu, totals = self._cpus[number], self._totals(number)
        if cpu.task:
            self._require(cpu.task.tid == previous.tid, "a task left a CPU that it was not on")
            self._require(not any(cpu.depth.values()), "a CPU switched inside an interrupt")
        if cpu.task and previous.tid:
            held, account = growth(totals, cpu.at_switch), self.accounts[name_of(previous)]
            account.oncpu += sum(held.values())
            account.interrupted += held.get(INTERRUPT, 0)
        cpu.task, cpu.at_switch = following, dict(totals)
        self._note_stop(previous, number)
        if previous.tid:
            # A task that is preempted on its way to sleep can get a wakeup although it never slept.
            self._waits[previous.tid] = Wait(previous, totals, may_be_asleep=not is_preemption)
        if wait := self._waits.pop(following.tid, None):
            self._require(wait.cpu == number, "a task ran on a CPU that it had not moved to")
            self._settle(wait)
            self._charge(wait)

    def _wake(self, task):
        """The first of the waking and the wakeup to find the task off its CPU starts the wait."""
        running, wait = self._cpus[task.cpu].task, self._waits.get(task.tid)
        if running and running.tid != task.tid and (not wait or wait.may_be_asleep):
            self._waits[task.tid] = Wait(task, self._totals(task.cpu))

    def _migrate(self, task, cpu):
        if wait := self._waits.get(task.tid):
            self._require(wait.cpu == task.cpu, "a task moved from a CPU that it was not on")
            self._settle(wait)
            wait.cpu, wait.totals = cpu, dict(self._totals(cpu))
        self._note_stop(task, cpu)

    def _interrupt(self, cpu, kind, step):
        if cpu.task:
            cpu.advance(self._now_ns)
            cpu.depth[kind] += step
            self._require(cpu.depth[kind] in (0, 1), "an interrupt's entry or exit is missing")

    def _throttle(self, group, cpu, step):
        self._settle_queue(group, cpu)
        self._throttles[group, cpu] += step
        self._require(self._throttles[group, cpu] >= 0, "a throttle ended that had not begun")
        if not self._throttles[group, cpu]:
            self._stopping.discard((group, cpu))

    def _note_stop(self, task, cpu):
        """From Linux 6.18 a quota stops tasks one by one. As in cpu.stat.local, the throttle counts from the first."""
        if task.is_throttled and self._throttles[task.group, cpu]:
            self._settle_queue(task.group, cpu)
            self._stopping.add((task.group, cpu))

    def _is_throttled(self, wait):
        queue = wait.task.group, wait.cpu
        stops_whole_groups = wait.task.is_throttled is None
        return wait.task.policy in FAIR and (self._throttles[queue] if stops_whole_groups else queue in self._stopping)

    def _settle_queue(self, group, cpu):
        for wait in self._waits.values():
            if (wait.task.group, wait.cpu) == (group, cpu):
                self._settle(wait)

    def _settle(self, wait):
        """Adds the time since the wait was last settled, in which neither its CPU nor its throttle has changed."""
        totals = self._totals(wait.cpu)
        held = growth(totals, wait.totals)
        wait.totals = dict(totals)
        if self._is_throttled(wait):
            wait.throttled += sum(held.values())
        else:
            wait.held.update(held)

    def _asked_to_go_last(self, task):
        in_idle_cgroup = any(f"{task.cgroup}/".startswith(f"{name}/") for name in self._idle_cgroups)
        return task.policy in FAIR and (task.policy == os.SCHED_IDLE or task.nice >= 10 or in_idle_cgroup)

    def _charge(self, wait):
        victim = name_of(wait.task)
        account = self.accounts[victim]
        account.throttled += wait.throttled
        if self._asked_to_go_last(wait.task):
            account.causes["low_priority"] += wait.held.total()
            return
        for (kind, name), ns in wait.held.items():
            if victim == (name if kind == "cgroup" else kind):
                account.causes["self"] += ns
            elif kind == "cgroup":
                account.causes["neighbor"] += ns
                account.culprits[name] += ns
            else:
                account.causes[kind] += ns
                if kind == "kernel":
                    account.kernel_threads[name] += ns


def replay(events, idle_cgroups=(), counts_timer=True):
    """Maps each cgroup's name to its Account. Raises LostEvents.

    `idle_cgroups` have cpu.idle set. Without `counts_timer`, the local timer's time goes to what it interrupted.
    """
    state = Replay(idle_cgroups, counts_timer)
    for event in events:
        state.apply(event)
    return dict(state.accounts)
