"""The replay and the comparison, on traces small enough to work out by hand."""

import os

import pytest

from oracle.compare import as_named
from oracle.replay import replay
from oracle.trace import Event, Kind, LostEvents, Task

IDLE = Task(0)
A, A2, B = Task(1, "/a", group=1), Task(2, "/a", group=1), Task(3, "/b", group=2)
KSOFTIRQD, KSWAPD = Task(4, kthread="ksoftirqd/0"), Task(5, kthread="kswapd0")


def switch(time, previous, following, cpu=0, is_preemption=False):
    return Event(time, Kind.SWITCH, cpu, is_preemption, (previous._replace(cpu=cpu), following._replace(cpu=cpu)))


def waking(time, task):
    return Event(time, Kind.WAKING, 0, 0, (task,))


def wakeup(time, task):
    return Event(time, Kind.WAKEUP, 0, 0, (task,))


def migrate(time, task, cpu):
    return Event(time, Kind.MIGRATE, 0, cpu, (task,))


def span(kind, start, end, *subjects, cpu=0):
    return Event(start, kind, cpu, 1, subjects), Event(end, kind, cpu, -1, subjects)


def play(*events, **options):
    """Both CPUs are idle at time 0."""
    start = [switch(0, Task(100 + cpu), IDLE, cpu) for cpu in (0, 1)]
    return replay([*start, *sorted(events, key=lambda event: event.time_ns)], **options)


def test_each_instant_goes_to_what_held_the_cpu():
    accounts = play(
        waking(10, A), wakeup(12, A), *span(Kind.SOFTIRQ, 13, 15),
        switch(20, IDLE, B), *span(Kind.SOFTIRQ, 30, 40), *span(Kind.HARDIRQ, 32, 35),
        switch(50, B, KSOFTIRQD), *span(Kind.SOFTIRQ, 51, 59), *span(Kind.HARDIRQ, 53, 54),
        switch(60, KSOFTIRQD, KSWAPD), switch(65, KSWAPD, A2), switch(72, A2, A))
    assert accounts["/a"].causes == {"idle": 8, "interrupt": 13, "neighbor": 20, "kernel": 14, "self": 7}
    assert accounts["/a"].culprits == {"/b": 20}
    assert accounts["/a"].kernel_threads == {"ksoftirqd": 9, "kswapd": 5}
    assert (accounts["/b"].oncpu, accounts["/b"].interrupted) == (30, 10)


@pytest.mark.parametrize("counts_timer, causes", [(True, {"idle": 7, "interrupt": 3}), (False, {"idle": 10})])
def test_the_local_timer_is_an_interrupt_on_request(counts_timer, causes):
    accounts = play(*span(Kind.TIMER, 8, 13), waking(10, A), switch(20, IDLE, A), counts_timer=counts_timer)
    assert accounts["/a"].causes == causes


@pytest.mark.parametrize("between, is_preemption, waited", [
    ([], False, 80),
    ([waking(50, A), wakeup(60, A)], False, 50),
    ([waking(15, A), wakeup(60, A)], False, 40),
    ([waking(50, A), wakeup(60, A)], True, 80),
], ids=["preempted", "slept", "woken while on its CPU", "preempted on its way to sleep"])
def test_where_a_wait_starts(between, is_preemption, waited):
    accounts = play(switch(10, IDLE, A), switch(20, A, B, is_preemption=is_preemption), *between, switch(100, B, A))
    assert accounts["/a"].causes == {"neighbor": waited}


def test_a_wait_follows_its_task_to_another_cpu():
    accounts = play(switch(5, IDLE, B), waking(10, A), migrate(13, A, 1), wakeup(17, A._replace(cpu=1)),
                    switch(20, IDLE, A, cpu=1))
    assert accounts["/a"].causes == {"neighbor": 3, "idle": 7}


@pytest.mark.parametrize("task, throttled", [
    (A, 40),
    (A._replace(policy=os.SCHED_FIFO), 0),
    (A._replace(is_throttled=True), 30),
    (A._replace(is_throttled=False), 0),
], ids=["with its group", "real-time", "stopped in the first throttle", "never stopped"])
def test_throttled_time_is_no_wait(task, throttled):
    accounts = play(switch(5, IDLE, task), switch(20, task, B), *span(Kind.THROTTLE, 10, 50, A.group),
                    *span(Kind.THROTTLE, 30, 40, A.group), *span(Kind.THROTTLE, 60, 70, A.group),
                    *span(Kind.THROTTLE, 70, 90, A.group, cpu=1), *span(Kind.THROTTLE, 70, 90, B.group),
                    switch(100, B, task))
    assert (accounts["/a"].throttled, accounts["/a"].causes) == (throttled, {"neighbor": 80 - throttled})


def test_where_tasks_are_stopped_one_by_one_a_throttle_counts_from_the_first():
    queued = A2._replace(is_throttled=False)
    accounts = play(switch(5, IDLE, A), wakeup(10, queued), *span(Kind.THROTTLE, 15, 50, A.group),
                    switch(20, A._replace(is_throttled=True), B), switch(60, B, queued))
    assert (accounts["/a"].throttled, accounts["/a"].causes) == (30, {"self": 10, "neighbor": 10})


@pytest.mark.parametrize("task, cause", [
    (A._replace(nice=9), "neighbor"),
    (A._replace(policy=os.SCHED_BATCH), "neighbor"),
    (A._replace(nice=10), "low_priority"),
    (A._replace(policy=os.SCHED_IDLE), "low_priority"),
    (A._replace(cgroup="/last/a"), "low_priority"),
    (A._replace(cgroup="/lasting"), "neighbor"),
    (A._replace(cgroup="/last", nice=19, policy=os.SCHED_FIFO), "neighbor"),
])
def test_who_asked_to_go_last(task, cause):
    accounts = play(switch(5, IDLE, B), wakeup(10, task), switch(20, B, task), idle_cgroups=["/last"])
    assert accounts[task.cgroup].causes == {cause: 10}


def test_a_kernel_thread_belongs_to_the_kernel_unless_it_is_in_a_cgroup():
    vhost = Task(6, "/vm", kthread="vhost-77")
    accounts = play(switch(5, IDLE, vhost), wakeup(10, KSWAPD), switch(20, vhost, KSOFTIRQD),
                    switch(23, KSOFTIRQD, KSWAPD))
    assert (accounts["kernel"].causes, accounts["kernel"].culprits) == ({"neighbor": 10, "self": 3}, {"/vm": 10})


@pytest.mark.parametrize("events", [
    [switch(10, A, B)],
    [span(Kind.SOFTIRQ, 1, 2)[0], switch(10, IDLE, A)],
    [span(Kind.HARDIRQ, 1, 2)[1]],
    [span(Kind.THROTTLE, 1, 2, A.group)[1]],
    [wakeup(5, A), switch(10, IDLE, A, cpu=1)],
    [wakeup(5, A), migrate(10, A._replace(cpu=1), 0)],
], ids=["switch", "exit", "entry", "throttle", "last migration", "first migration"])
def test_a_lost_event_is_noticed(events):
    with pytest.raises(LostEvents):
        play(*events)


@pytest.mark.parametrize("shown, expected", [
    ({"heavy": 0.992, "rest": 0.013}, {"heavy": 0.992, "light": 0, "rest": 0.013}),
    ({"heavy": 0.992, "rest": 0.005}, {"heavy": 1, "light": 0, "rest": 0.005}),
    ({"heavy": 0.5, "rest": 0.505}, {"heavy": 0.97, "light": 0, "rest": 0.035}),
    ({"rest": 1.005}, {"heavy": 0.97, "light": 0, "rest": 0.035}),
    ({"heavy": 1.005, "rest": 0}, {"heavy": 1, "light": 0, "rest": 0.005}),
], ids=["named a tick late", "lost", "too much in rest", "never named", "blamed for another"])
def test_rest_excuses_only_what_the_naming_allows(shown, expected):
    assert as_named({"heavy": 1, "light": 0.005}, shown, ticks=3) == pytest.approx(expected)
