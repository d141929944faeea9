from .causes import by_cause, by_kernel_thread, lost_while_running
from .grafana import (NODE_NAME, NUMBER, SECONDS, SHARE, TO_CULPRIT, TO_NODE, TO_SERVICE, Board, graph, heatmaps,
                      quantiles, stat, variable)
from .promql import EIGHT_MS, NODE, ONE_MS, TARGET, Metric, top

INFO = Metric("sched_cgroup_info")
NAMESPACE, POD, UNIT, CGROUP = (f'{name}=~"${name}"' for name in ("namespace", "pod", "unit", "cgroup"))


def chosen(name: str, *matchers: str) -> Metric:
    """A metric narrowed by the dashboard's variables. Only the info metric has `unit`, so that needs a join."""
    return Metric(name, ", ".join([NAMESPACE, POD, CGROUP, *matchers]),
                  having=f"on ({TARGET}, cgroup) {INFO.select(extra=UNIT)}")


WAITS = chosen("sched_cgroup_runqueue_wait_seconds")
CAUSES = chosen("sched_cgroup_wait_cause_seconds_total")
WAITING = chosen(CAUSES.name, 'cause!="low_priority"')
NEIGHBOR = chosen(CAUSES.name, 'cause="neighbor"')
THROTTLED = chosen("sched_cgroup_throttled_seconds_total")
INTERRUPTED = chosen("sched_cgroup_interrupted_seconds_total")
ONCPU = chosen("sched_cgroup_oncpu_seconds_total")
BEHIND_REALTIME = chosen("sched_cgroup_realtime_wait_seconds")
FINDINGS = chosen("sched_cgroup_finding_info")

BOARD = Board("service", "Where the time of a namespace, pod or unit goes.", variables=(
    variable("namespace", INFO.select()),
    variable("pod", INFO.select(extra=NAMESPACE)),
    variable("unit", INFO.select()),
    variable("cgroup", INFO.select(extra=f"{NAMESPACE}, {POD}, {UNIT}")),
), rows={
    "Is it bad?": [[
        stat("Waits longer than 8 ms", "Above 1%, it shows in tail latency, unless the cause is low_priority.",
             SHARE, {"share": WAITS.share_above(EIGHT_MS)}, bad=(0.01, 0.05)),
        stat("Waiting per CPU time", "At 100%, its threads wait as long as they run.",
             SHARE, {"ratio": f"{WAITING.rate()} / {ONCPU.rate()}"}, bad=(0.1, 0.5)),
        stat("Held up by neighbors per CPU time", "The part of the waiting that others cause. See the culprits.",
             SHARE, {"ratio": f"{NEIGHBOR.rate()} / {ONCPU.rate()}"}, bad=(0.1, 0.5)),
        stat("Throttled per CPU time", "Lost to a CPU quota. From 10%, raise the limit or use fewer threads.",
             SHARE, {"ratio": f"{THROTTLED.rate()} / {ONCPU.rate()}"}, bad=(0.1, 0.5)),
        stat("Interrupted share of CPU time", "Went to interrupts or steal. From 10%, its work is noticeably slower.",
             SHARE, {"share": f"{INTERRUPTED.rate()} / {ONCPU.rate()}"}, bad=(0.1, 0.25)),
    ], heatmaps("Waits", "Weight in the milliseconds is contention.", WAITS), [
        graph("Share of slow waits", "Exact with any buckets. More than 1% above 8 ms shows in tail latency.",
              SHARE, {"longer than 1 ms": WAITS.share_above(ONE_MS), "longer than 8 ms": WAITS.share_above(EIGHT_MS)}),
        graph("Wait quantiles", "Under 1 ms is healthy. Rough with classic buckets, unless --cgroup.buckets=fine.",
              SECONDS, quantiles(WAITS), log=True),
    ]],
    "Where?": [[
        graph("Threads waiting, by cgroup", "1 means that one thread was always waiting.",
              NUMBER, {"{{cgroup}}": top(WAITING.rate("cgroup"))}, to=TO_SERVICE),
        graph("Threads waiting, by node", "If one node stands out, the trouble is that node and not the service.",
              NUMBER, {NODE_NAME: top(WAITING.rate(NODE))}, to=TO_NODE),
        graph("Starving now", "The age of a wait that has not ended, from 1 s. Any line is bad.",
              SECONDS, {"{{cgroup}}": top(chosen("sched_cgroup_runqueue_oldest_wait_seconds").peak("cgroup"))},
              empty="No wait above 1 s"),
        graph("Behind a real-time task", "The longest such wait of the last minute. Above 100 ms, limit the culprit.",
              SECONDS, {"{{cgroup}} behind {{culprit}}": top(BEHIND_REALTIME.gauge(by="cgroup, culprit"))},
              empty="No such wait of 10 ms or more", to=TO_CULPRIT),
    ]],
    "Why?": [[
        graph("Findings", "The findings of each node's /summary, one scrape late. Ask it for the cure.",
              NUMBER, {"{{cgroup}}: {{cause}}": top(FINDINGS.gauge(by="cgroup, cause"))},
              stack=True, empty="No finding"),
    ], [
        by_cause("neighbor: raise its weight or CPU request. self: use fewer threads. kernel: see the kernel threads. "
                 "interrupt: see the node's softirqs. steal: the hypervisor is short of CPUs. idle: deep C-states. "
                 "low_priority: it asked to go last.", CAUSES),
        graph("Culprits: threads kept waiting", "The neighbor cause, by who ran. Limit or move the top one.",
              NUMBER, {"{{culprit}}": top(chosen("sched_cgroup_wait_culprit_seconds_total").rate("culprit"))},
              to=TO_CULPRIT),
    ], [
        by_kernel_thread(chosen("sched_cgroup_wait_kernel_seconds_total")),
        lost_while_running(INTERRUPTED),
    ], [
        graph("Threads throttled", "Held by a CPU quota. Above 0, the limit is costing time.",
              NUMBER, {"{{cgroup}}": top(THROTTLED.rate("cgroup"))}),
        graph("Threads blocked", "More CPU will not help: iowait points to storage, uninterruptible to kernel locks.",
              NUMBER, {"{{state}}": chosen("sched_cgroup_blocked_seconds_total").rate("state")}, stack=True),
        graph("CPUs in use", "A flat top while threads wait or are throttled is the most that it can get.",
              NUMBER, {"{{cgroup}}": top(ONCPU.rate("cgroup"))}),
    ]],
})
