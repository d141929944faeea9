"""What happens on a node, and every alert that is firing at the end of it."""

from typing import NamedTuple

from rules.node import TARGET, Split, cgroup, series, waits

NODE = "SchedNodeLatencyHigh"
NEIGHBOR = "SchedServiceDelayedByNeighbor"
REALTIME = "SchedRealtimeHog"
KERNEL = "SchedServiceDelayedByKernel"
INTERRUPTS = "SchedServiceDelayedByInterrupts"
STEAL = "SchedServiceDelayedBySteal"
THROTTLED = "SchedServiceThrottled"
STARVED = "SchedTaskStarved"
STORM = "SchedSoftirqStorm"
HUNG = "SchedFunctionHung"
DOWN = "SchedExporterDown"
ABSENT = "SchedExporterAbsent"
STALE = "SchedExporterStale"
STUCK = "SchedExporterSourceStuck"
PAUSED = "SchedExporterPaused"
COLLECTOR = "SchedCollectorDown"
DROPPED = "SchedSamplesDropped"
FAST_BURN = "SchedLatencyBudgetFastBurn"
SLOW_BURN = "SchedLatencyBudgetSlowBurn"

# As systemd escapes a dash. The backslash has to survive the query in the description.
API = r"/system.slice/my\x2dapi.service"
MANY = "many small or short-lived cgroups"
JOBS = "cgroups in /system.slice, such as short-lived jobs"
QUOTA = "a CPU quota, its own or an ancestor's."
UP = series("up")
OLDEST_WAIT = series("sched_runqueue_oldest_wait_seconds")
OLDEST_CALL = series("sched_function_oldest_call_seconds", probe="vfs_read")
SUCCESS = series("sched_exporter_collector_success", collector="softirq")
TICK_AGE = series("sched_exporter_tick_age_seconds")
IS_STUCK = series("sched_exporter_source_stuck", source="aliases")
IS_PAUSED = series("sched_exporter_paused")


class Case(NamedTuple):
    """`phases` are (minutes, changes to HEALTHY). `quiet` names the alerts that the case comes close to."""
    name: str
    phases: list
    fires: tuple = ()
    quiet: tuple = ()


class Firing(NamedTuple):
    """`description` is None if it shows that a window has one more sample in Prometheus 2 than in 3."""
    alert: str
    description: str
    labels: dict


def firing(alert, description, **labels):
    return Firing(alert, description, {**TARGET, **labels})


def softirqs(*shares):
    return {series("sched_cpu_softirq_seconds_total", cpu=str(cpu)): share for cpu, share in enumerate(shares)}


def drops(collector, **reasons):
    return {series("sched_exporter_dropped_total", collector=collector, reason=reason): rate
            for reason, rate in reasons.items()}


def delayed(share, culprit=None, part=None):
    named = f" The main culprit is {culprit}." if culprit else f" The largest part is from {part}."
    return firing(NEIGHBOR, f"{API} on node1 loses {share}% of its runnable time to neighbors.{named}", cgroup=API)


def jobs(count, rate):
    return {f"/system.slice/run-r{n}.service": rate for n in range(count)}


def finding(cause, culprit="", victim=API, instance="node1"):
    return {series("sched_cgroup_finding_info", cgroup=victim, cause=cause, level="warn", culprit=culprit,
                   instance=instance): 1}


def behind_realtime(seconds, culprit, victim=API, neighbor=0.3, instance="node1"):
    gauge = series("sched_cgroup_realtime_wait_seconds", cgroup=victim, culprit=culprit, instance=instance,
                   culprit_namespace=f"of-{culprit}")
    return {gauge: seconds, **cgroup(victim, 0.5, culprits={"/audio": neighbor}, instance=instance)}


def frozen(culprit):
    return firing(REALTIME, f"{API} on node1 waits up to 300ms at a time behind a real-time task. "
                  f"The main culprit is {culprit}.", cgroup=API)


def losing(alert, share, to):
    return firing(alert, f"{API} on node1 loses {share}% of its runnable time to {to}", cgroup=API)


def dropping(collector, share, reason):
    return firing(DROPPED, f"The {collector} collector on node1 drops about {share}% of its samples. "
                  f"The main reason is {reason}.", collector=collector)


def burning(alert, rate):
    return firing(alert, f"node1 spends its budget of slow wakeups {rate} times too fast.")


HEALTHY = {
    UP: 1, SUCCESS: 1, OLDEST_WAIT: 0.001, OLDEST_CALL: 0, **waits(1000), **cgroup(API, 0.5), **softirqs(0.01, 0.01),
    series("sched_context_switches_total"): 9000, TICK_AGE: 0.5, IS_STUCK: 0, IS_PAUSED: 0,
}
OTHER_EVENTS = {
    series("sched_softirqs_total", vector="timer"): 900,
    series("sched_ipis_total", cpu="0"): 900,
    series("sched_hardirq_duration_seconds", irq="nvme0"): Split(900),
    series("sched_function_duration_seconds", probe="vfs_read"): Split(500),
    series("sched_probe_hits_total", probe="kfree_skb"): 400,
}
OTHER_COLLECTORS = ("softirq", "ipi", "hardirq", "function")
STARVING = {OLDEST_WAIT: 30, series("sched_cgroup_runqueue_oldest_wait_seconds", cgroup=API): 30}
STARVED_API = firing(STARVED, f"A task on node1 has waited 30s for a CPU. It is in {API}.")


def other_drops(rate):
    return {key: rate for collector in OTHER_COLLECTORS for key in drops(collector, recursion=rate)}


CASES = [
    # Nobody is paged for these four.
    Case("a quiet node whose few wakeups are slow", [(70, waits(30, 0, 30))], quiet=(NODE, FAST_BURN, SLOW_BURN)),
    Case("a nice-19 job on a busy node",
         [(18, {**waits(0, 0, 5000, priority="low"), **cgroup("/backup", 0.1, low_priority=4)})],
         quiet=(NODE, NEIGHBOR, FAST_BURN)),
    Case("a BestEffort pod on a CPU with interrupts and steal",
         [(13, cgroup("k8s/a/b/c", 0.8, low_priority=0.2, interrupted={"interrupt": 0.4, "steal": 0.3}))],
         quiet=(INTERRUPTS, STEAL)),
    Case("a pod at its own quota",
         [(18, {**cgroup(API, 0.5, throttled=3, culprits={"/web": 0.4}, self=0.1),
                **waits(0, 0, 500, kind="preempted")})],
         [losing(THROTTLED, 75, QUOTA)],
         quiet=(NODE, NEIGHBOR, FAST_BURN)),

    Case("slow normal and real-time wakeups", [(13, {**waits(470, 0, 10), **waits(0, 0, 20, priority="realtime")})],
         [firing(NODE, "6% of wakeups on node1 wait more than 8 ms.")], quiet=(FAST_BURN,)),
    Case("slow wakeups just under the share", [(13, waits(950, 5, 45))], quiet=(NODE,)),

    Case("a hog, and a worse one on another node",
         [(13, {**cgroup(API, 0.5, culprits={"/hog": 0.25, "/web": 0.05, "rest": 0.2}),
                **cgroup(API, 90, culprits={"/elsewhere": 5}, instance="node2"),
                **cgroup("/db", 90, culprits={"/unrelated": 5})})], [delayed(50, "/hog")]),
    Case("culprits that take turns, each for less than the alert's delay",
         [(7, cgroup(API, 0.5, culprits={"/first": 0.5, "/second": 0})),
          (6, cgroup(API, 0.5, culprits={"/first": 0, "/second": 0.5}))], [delayed(50, "/second")]),
    Case("culprits too small to have names", [(13, cgroup(API, 0.5, culprits={"rest": 0.49, "/bystander": 0.01}))],
         [delayed(50, part=MANY)]),
    Case("a small steady culprit beside many short jobs",
         [(13, cgroup(API, 0.5, culprits={"rest": 0.4, "/steady": 0.1}))], [delayed(50, part=MANY)]),
    Case("twelve equal culprits", [(13, cgroup(API, 0.6, culprits={f"/job{n}": 0.05 for n in range(12)}))],
         [delayed(50, part=MANY)]),
    Case("jobs too brief to get names", [(13, cgroup(API, 0.5, culprits={"/system.slice": 0.4, "/steady": 0.1}))],
         [delayed(50, part=JOBS)]),
    Case("ten jobs with names, and a steady culprit that is larger than each",
         [(13, cgroup(API, 0.6, culprits={"/system.slice/steady.service": 0.1, **jobs(10, 0.05)}))],
         [delayed(50, part=JOBS)]),
    Case("four jobs with names, and a steady culprit that is larger than all",
         [(13, cgroup(API, 0.6, culprits={"/system.slice/steady.service": 0.4, **jobs(4, 0.05)}))],
         [delayed(50, "/system.slice/steady.service")]),
    Case("a user's slice", [(13, cgroup(API, 0.5, culprits={"/user.slice/user-1000.slice": 0.5}))],
         [delayed(50, "/user.slice/user-1000.slice")]),
    Case("a hog beside a service that also has low-priority threads",
         [(13, cgroup(API, 0.5, culprits={"/hog": 0.5}, low_priority=4))], [delayed(50, "/hog")]),
    Case("a hog that has stopped",
         [(13, cgroup(API, 0.5, culprits={"/hog": 0.5})), (5, cgroup(API, 0.5, culprits={"/hog": 0}))],
         quiet=(NEIGHBOR,)),
    Case("losses that are small, or not a neighbor's or a service's",
         [(18, {**cgroup("/tiny", 0.01, throttled=0.04, culprits={"/hog": 0.04}),
                **cgroup("/large", 6, throttled=2, culprits={"/hog": 2}),
                **cgroup("/crowded", 1, self=5), **cgroup("other", 1, throttled=2, culprits={"/hog": 2})})],
         quiet=(NEIGHBOR, THROTTLED)),

    Case("a sidecar that spends a shared quota, and others elsewhere",
         [(8, {**cgroup(API, 0.5, throttled=1.5), **finding("shared_quota", "/elsewhere", instance="node2"),
               **finding("shared_quota", "/unrelated", "/db"), **finding("neighbor", "/web"), **found})
          for found in ({}, finding("shared_quota", "/sidecar"))] + [(2, cgroup(API, 0.5, throttled=1.5))],
         [losing(THROTTLED, 75, f"{QUOTA} Of the others under that quota, /sidecar spends the most.")]),
    Case("its own quota, and once an ancestor's",
         [(minutes, {**cgroup(API, 0.5, throttled=1.5), **found})
          for minutes, found in ((17, finding("quota")), (1, finding("shared_quota", "/sidecar")))],
         [losing(THROTTLED, 75, QUOTA)]),

    Case("bystanders that run while the limit holds a real-time task",
         [(13, {**cgroup(API, 0.4, culprits={"/backup": 0.3}, threads={"kworker": 0.3}), **finding("realtime_limit")})],
         quiet=(NEIGHBOR, KERNEL)),
    Case("the same, with real culprits besides",
         [(13, {**cgroup(API, 0.4, culprits={"/hog": 0.3}, threads={"kswapd": 0.3}), **finding("realtime_limit"),
                **finding("neighbor", "/hog"), **finding("kernel", "kswapd")})],
         [delayed(30, "/hog"), losing(KERNEL, 30, "kernel threads. The main one is kswapd.")]),
    Case("a hog, while the limit holds others",
         [(13, {**cgroup(API, 0.5, culprits={"/hog": 0.5}), **finding("realtime_limit", victim="/db"),
                **finding("realtime_limit", instance="node2")})], [delayed(50, "/hog")]),

    Case("a real-time hog, and longer stalls that cost little elsewhere",
         [(6, {**behind_realtime(0.3, "/audio"), **behind_realtime(2, "/unrelated", "/db", neighbor=0.04),
               **behind_realtime(2, "/elsewhere", neighbor=0.04, instance="node2")})], [frozen("/audio")]),
    Case("real-time hogs that take turns, each for less than the alert's delay",
         [(3, behind_realtime(0.2, "/first")), (2, behind_realtime(0.3, "/second"))], [frozen("/second")]),
    Case("one stall behind a real-time task, beside a steady neighbor",
         [(4, cgroup(API, 0.5, culprits={"/audio": 0.3})), (2, behind_realtime(20, "/audio")),
          (2, cgroup(API, 0.5, culprits={"/audio": 0.3}))], quiet=(REALTIME,)),
    Case("waits behind a real-time task that are short, or not a service's",
         [(8, {**behind_realtime(0.09, "/audio"), **behind_realtime(0.3, "/audio", "other")})], quiet=(REALTIME,)),

    Case("faults that are younger than a delay of 10 minutes",
         [(10, {**waits(945, 0, 55), **cgroup(API, 0.5, culprits={"/hog": 0.5}), **softirqs(0.01, 1), UP: None,
                **cgroup("/db", 0.1, threads={"kswapd": 1}, interrupt=1, steal=1)})],
         quiet=(NODE, NEIGHBOR, KERNEL, INTERRUPTS, STEAL, STORM, ABSENT)),
    Case("faults that are younger than a delay of 15 minutes",
         [(15, {**cgroup(API, 0.5, throttled=3), **drops("sched", thread_table_full=3000)})],
         quiet=(THROTTLED, DROPPED)),

    Case("reclaim, and worse kernel threads elsewhere",
         [(13, {**cgroup(API, 0.5, threads={"kswapd": 0.25, "kworker": 0.06, "rest": 0.19}),
                **cgroup(API, 90, threads={"kcompactd": 5}, instance="node2"),
                **cgroup("/db", 90, threads={"ksoftirqd": 5})})],
         [losing(KERNEL, 50, "kernel threads. The main one is kswapd.")], quiet=(NEIGHBOR,)),
    Case("kernel threads too small to have names", [(13, cgroup(API, 0.5, threads={"rest": 0.49, "migration": 0.01}))],
         [losing(KERNEL, 50, "kernel threads.")]),
    Case("a small steady kernel thread beside many others",
         [(13, cgroup(API, 0.5, threads={"rest": 0.4, "kswapd": 0.1}))], [losing(KERNEL, 50, "kernel threads.")]),
    Case("interrupts that pass the share only with running and waiting time together",
         [(13, cgroup(API, 0.8, interrupt=0.2, interrupted={"interrupt": 0.2, "steal": 0.04}))],
         [losing(INTERRUPTS, 40, "soft and hard interrupts.")], quiet=(STEAL, NEIGHBOR)),
    Case("steal that passes the share only with running and waiting time together",
         [(13, cgroup(API, 0.92, steal=0.08, interrupted={"interrupt": 0.04, "steal": 0.08}))],
         [losing(STEAL, 16, "the hypervisor, as steal time.")], quiet=(INTERRUPTS, NEIGHBOR)),
    Case("an interrupted service that never waits", [(13, cgroup(API, 1, interrupted={"interrupt": 0.5}))],
         [losing(INTERRUPTS, 50, "soft and hard interrupts.")]),
    Case("losses to the kernel and the hypervisor that are small, or not a service's",
         [(13, {**cgroup("/tiny", 0.01, threads={"kswapd": 0.04}, interrupt=0.04, steal=0.04),
                **cgroup("/large", 8, threads={"kswapd": 2}, interrupted={"interrupt": 2, "steal": 0.9}),
                **cgroup("kernel", 1, interrupted={"interrupt": 0.5, "steal": 0.4}),
                **cgroup("other", 1, threads={"kswapd": 2})})],
         quiet=(KERNEL, INTERRUPTS, STEAL)),

    Case("a starved task", [(5, STARVING)], [STARVED_API]),
    Case("a starved task that gets a turn now and then", [(1, STARVING), (1, {})] * 2 + [(1, STARVING)], [STARVED_API]),
    Case("a starved task, a shorter wait, and a longer one at nice 5",
         [(5, {**STARVING, **{series("sched_cgroup_runqueue_oldest_wait_seconds", cgroup=name): seconds
                              for name, seconds in (("/web", 2), ("/niced", 50))}})], [STARVED_API]),
    Case("a starved kernel thread, two services that starve with it, and a longer wait at nice 5",
         [(5, {**STARVING, **{series("sched_cgroup_runqueue_oldest_wait_seconds", cgroup=name): seconds
                              for name, seconds in (("kernel", 30), (API, 29), ("/web", 2), ("/niced", 50))}})],
         [firing(STARVED, f"A task on node1 has waited 30s for a CPU. It is in kernel. Another, in {API}, has waited "
                          "29s.")]),
    Case("one stall", [(3, {}), (1, STARVING), (2, {})], quiet=(STARVED,)),

    Case("a softirq storm on one CPU", [(16, softirqs(0.01, 0.8, 0.01, 0.01))],
         [firing(STORM, "Softirqs take 80% of a CPU on node1. It is CPU 1.")]),
    Case("as much softirq time, spread out", [(16, softirqs(0.2, 0.2, 0.2, 0.23))], quiet=(STORM,)),

    Case("a hung call", [(4, {OLDEST_CALL: 200})],
         [firing(HUNG, "A call of vfs_read on node1 has lasted 3m 20s.", probe="vfs_read")]),
    Case("slow calls and waits that end", [(5, {OLDEST_CALL: 50, OLDEST_WAIT: 4})], quiet=(HUNG, STARVED)),

    Case("a dead exporter", [(12, {UP: 0})],
         [firing(DOWN, "Scrapes of node1 fail, so no scheduling alert can fire for it.")], quiet=(ABSENT,)),
    Case("a restart, while another job is down",
         [(9, {series("up", job="node"): 0}), (3, {series("up", job="node"): 0, UP: 0, SUCCESS: 0})],
         quiet=(DOWN, ABSENT, COLLECTOR)),
    Case("a job by another name", [(12, {UP: None, series("up", job="latency"): 1})],
         [Firing(ABSENT, "No target matches the job in the rule instance:sched_exporter:up.", {})]),
    Case("a starved tick", [(4, {TICK_AGE: 90})], [firing(STALE, "The last tick on node1 was 1m 30s ago.")]),
    Case("a hung file", [(12, {IS_STUCK: 1})],
         [firing(STUCK, "The source aliases on node1 is stuck.", source="aliases")]),
    Case("a forgotten pause", [(32, {IS_PAUSED: 1})],
         [firing(PAUSED, "Measuring is paused on node1, so no scheduling alert can fire for it.")]),
    Case("a short pause and a short hang, beside a late tick", [(8, {IS_PAUSED: 1, IS_STUCK: 1, TICK_AGE: 4})],
         quiet=(PAUSED, STUCK, STALE)),
    Case("a dead collector", [(7, {SUCCESS: 0})],
         [firing(COLLECTOR, "The softirq collector on node1 is down.", collector="softirq")]),

    Case("a full thread table", [(18, drops("sched", thread_table_full=910, unpaired=90))],
         [dropping("sched", 10, "thread_table_full")]),
    Case("drops in the other collectors", [(18, {**OTHER_EVENTS, **other_drops(100)})],
         [dropping(collector, 10, "recursion") for collector in OTHER_COLLECTORS]),
    Case("a collector that records nothing", [(18, drops("function", lost_entry=5))],
         [dropping("function", 100, "lost_entry")]),
    Case("a steady 1% of drops", [(18, {**drops("sched", unpaired=90), **OTHER_EVENTS, **other_drops(9)})],
         quiet=(DROPPED,)),
    Case("a trickle of drops", [(18, drops("function", lost_return=0.5))], quiet=(DROPPED,)),

    Case("two bad minutes on a new node", [(3, waits(0, 1000)), (5, {})], quiet=(FAST_BURN,)),
    Case("the same, once the short window has passed", [(3, waits(0, 1000)), (12, {})], quiet=(FAST_BURN,)),
    # All wakeups are slow, so 2% of the budget is gone after 9 minutes. The alert's delay follows.
    Case("a full burn on a new node, too early", [(14, waits(0, 1000))], quiet=(FAST_BURN,)),
    Case("a full burn on an old node, too early", [(61, {}), (14, waits(0, 1000))], quiet=(FAST_BURN,)),
    Case("a full burn on a new node", [(17, waits(0, 1000))], [burning(FAST_BURN, "100.0")], quiet=(NODE,)),
    Case("a full burn on an old node", [(61, {}), (17, waits(0, 1000))], [firing(FAST_BURN, None)]),
    Case("a full burn after a time with no wakeups", [(6, waits(0)), (17, waits(0, 1000))],
         [burning(FAST_BURN, "100.0")]),
    Case("a burn that has ended", [(25, waits(0, 1000)), (35, {})], quiet=(FAST_BURN,)),
]

HOUR = 60
# These take hours or days, so they run on the objective's rules alone, and every 5 minutes.
LONG_CASES = [
    Case("a fifth of wakeups over 1 ms", [(56, waits(800, 200))], [burning(FAST_BURN, "20.0")]),
    Case("a tenth of wakeups over 1 ms, too early", [(3 * HOUR + 1, waits(900, 100))], quiet=(FAST_BURN,)),
    Case("a tenth of wakeups over 1 ms", [(4 * HOUR + 1, waits(900, 100))], [burning(FAST_BURN, "10.0")]),
    Case("a burst that costs little of the budget", [(2 * HOUR, {}), (16, waits(800, 200))], quiet=(FAST_BURN,)),
    Case("five bad minutes on a new node", [(6, waits(0, 1000)), (90, {})], quiet=(SLOW_BURN,)),
    Case("a twentieth of wakeups over 1 ms, too early", [(14 * HOUR + 1, waits(950, 50))], quiet=(SLOW_BURN,)),
    Case("a twentieth of wakeups over 1 ms", [(16 * HOUR + 1, waits(950, 50))], [burning(SLOW_BURN, "5.0")],
         quiet=(FAST_BURN,)),
    Case("a node that just meets the objective", [(74 * HOUR + 1, waits(992, 8))], quiet=(SLOW_BURN,)),
]
