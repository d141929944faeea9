from .grafana import BYTES, NODE_NAME, NUMBER, PER_SECOND, SECONDS, SHARE, TO_NODE, Board, graph, stat
from .promql import NODE, TARGET, Metric, grouped, once, top

SUCCESS = Metric("sched_exporter_collector_success")
ATTACHED = Metric("sched_exporter_probe_attached")
DROPPED = Metric("sched_exporter_dropped_total")
BUILD = Metric("sched_exporter_build_info")
RUNS = Metric("sched_exporter_bpf_runs_total")
RUN_TIME = Metric("sched_exporter_bpf_run_seconds_total")
NO_STATS = "Needs --bpf.stats"
# `up` covers everything that Prometheus scrapes, so keep the instances that sent our build info in the last day.
DOWN = f'sum(1 - {once(Metric("up").select())} and on ({TARGET}) last_over_time({BUILD.select()}[1d]))'


def process(name: str) -> Metric:
    """A process_* metric. Other programs export the same names, so keep only this exporter's instances."""
    return Metric(name, having=f"on ({TARGET}) {BUILD.select()}")


def zeros(metric: Metric, by: str = "") -> str:
    return grouped("sum", by, f"1 - {once(metric.select())}")


def fullness(used: Metric, limit: str, by: str = "") -> str:
    return grouped("max", by, used.narrowed(f"{used.select()} / {Metric(limit).select()}"))


BOARD = Board("exporter", "Whether sched_exporter can be trusted, and what it costs.", {
    "Is it bad?": [[
        stat("Exporters down", "Those that answered in the last day and fail now. Their nodes are not measured.",
             NUMBER, {"down": DOWN}, bad=(1, 2)),
        stat("Exporters paused", "A paused one records nothing until POST /-/resume.",
             NUMBER, {"paused": Metric("sched_exporter_paused").gauge("sum")}, bad=(1, 2)),
        stat("Collectors down", "Above 0, metrics are missing. The log and --check say why.",
             NUMBER, {"down": zeros(SUCCESS)}, bad=(1, 2)),
        stat("Samples lost", "A few are harmless. A steady loss makes the histograms incomplete.",
             PER_SECOND, {"lost": DROPPED.rate()}, bad=(1, 100)),
    ]],
    "Why?": [[
        graph("Collectors down, by node", "Any line above 0 is a collector that did not start or answer.",
              NUMBER, {NODE_NAME + " {{collector}}": top(zeros(SUCCESS, f"{NODE}, collector"))}),
        graph("Probes detached", "Above 0, a probed file was replaced or a module unloaded. Restart the exporter.",
              NUMBER, {"{{probe}}": top(zeros(ATTACHED, "probe"))}),
    ], [
        graph("Samples lost, by reason", "A full table needs a larger one. The other reasons are harmless if rare.",
              PER_SECOND, {"{{collector}}: {{reason}}": top(DROPPED.rate("collector, reason"))}),
        graph("Tables in use", "On the fullest node. The thread table starts to lose samples at about 75%.",
              SHARE, {"{{map}}": fullness(Metric("sched_exporter_map_entries"), "sched_exporter_map_capacity", "map")}),
        graph("Nodes that lack a feature", "What their kernels do not let the exporter see. Without softirq_time, "
              "hardirq_time or steal_time, that time is blamed on the task that was on the CPU. Physical machines have "
              "no steal time.", NUMBER, {"{{name}}": zeros(Metric("sched_exporter_feature"), "name")}),
    ], [
        graph("Names that ran out", "A cgroup without a name counts under its guest or pod, or as other. A culprit "
              "without one counts as rest. Raise --cgroup.max, or merge short jobs with --cgroup.merge.",
              PER_SECOND, {NODE_NAME: top(DROPPED.rate(NODE, extra='reason=~".*names_full"'))}),
        graph("Scrapers forgotten", "More than 64 scrapers came within 5 minutes. A forgotten one misses the first "
              "seconds of new series.",
              PER_SECOND, {NODE_NAME: top(Metric("sched_exporter_scrapers_forgotten_total").rate(NODE))}),
    ], [
        graph("Age of the last tick", "Up to 1 s is normal. Above 5 s the exporter is starved, and leaves out the "
              "gauges of ongoing waits.",
              SECONDS, {NODE_NAME: top(Metric("sched_exporter_tick_age_seconds").gauge(by=NODE))}),
        graph("Stuck sources", "A file or directory that does not answer. Look for a hung mount.",
              NUMBER, {"{{source}}": Metric("sched_exporter_source_stuck").gauge("sum", "source")}),
        graph("Log lines lost", "Whatever reads the exporter's standard error has stopped, or its disk is full.",
              PER_SECOND, {NODE_NAME: top(Metric("sched_exporter_log_lines_dropped_total").rate(NODE))}),
    ]],
    "What does it cost?": [[
        graph("CPUs in probes", "Paid by the measured tasks. More than 1% of a node's CPUs deserves a filter.",
              NUMBER, {NODE_NAME: top(RUN_TIME.rate(NODE))}, to=TO_NODE, empty=NO_STATS),
        graph("Time per probe run", "A scheduler probe above a microsecond is unusually slow.",
              SECONDS, {"{{program}}": f'{RUN_TIME.rate("program")} / {RUNS.rate("program")}'}, log=True,
              empty=NO_STATS),
        graph("Time per scrape", "On the slowest node. Near the scrape timeout, lower --cgroup.max.",
              SECONDS, {"{{collector}}": Metric("sched_exporter_collector_duration_seconds").gauge(by="collector")}),
        graph("Updates of shared counters", "A CPU has run more cgroups than it has counters for. Nothing is lost, but "
              "those switches cost more.", PER_SECOND,
              {NODE_NAME: top(Metric("sched_exporter_shared_row_updates_total").rate(NODE))},
              empty="Only above 128 CPUs"),
    ], [
        graph("CPU of the process", "As a share of one CPU. It grows with cgroups, threads and scrapes.",
              SHARE, {NODE_NAME: top(process("process_cpu_seconds_total").rate(NODE))}),
        graph("Memory of the process", "Resident, without most of the kernel's tables. Steady growth is a leak.",
              BYTES, {NODE_NAME: top(process("process_resident_memory_bytes").gauge(by=NODE))}),
        graph("Limits of the process in use", "On the fullest node. At 100%, scrapes fail.",
              SHARE, {"file descriptors": fullness(process("process_open_fds"), "process_max_fds"),
                      "address space": fullness(process("process_virtual_memory_bytes"),
                                                "process_virtual_memory_max_bytes")}),
    ], [
        graph("Time since the start", "The ten youngest. A sawtooth is an exporter that keeps restarting.",
              SECONDS, {NODE_NAME:
                        f'bottomk(10, time() - {process("process_start_time_seconds").gauge(by=NODE)})'}),
        graph("Versions", "More than one for long is a rollout that has stalled.",
              NUMBER, {"{{version}}": BUILD.gauge("sum", "version")}, stack=True),
    ]],
})
