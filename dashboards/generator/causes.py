"""Panels on the causes of lost time that several dashboards share."""

from .grafana import NUMBER, Json, graph
from .promql import Metric, top

# The same as on the exporter's own page.
COLORS = {"neighbor": "#d55e00", "self": "#0072b2", "kernel": "#cc79a7", "interrupt": "#e6b800", "steal": "#56b4e9",
          "idle": "#009e73", "unknown": "#8a939e", "low_priority": "#c9ced6"}


def colored(panel: Json) -> Json:
    """Gives each series that is named after a cause the color of that cause."""
    panel["fieldConfig"]["overrides"] = [
        {"matcher": {"id": "byName", "options": cause},
         "properties": [{"id": "color", "value": {"mode": "fixed", "fixedColor": color}}]}
        for cause, color in COLORS.items()]
    return panel


def by_cause(description: str, metric: Metric) -> Json:
    return colored(graph("Threads waiting, by cause", description, NUMBER, {"{{cause}}": metric.rate("cause")},
                         stack=True))


def by_kernel_thread(metric: Metric) -> Json:
    return graph("Kernel threads: threads kept waiting", "The kernel cause, by family. kswapd and kcompactd: memory is "
                 "short. ksoftirqd and irq: interrupt load. kworker: writeback, encryption or drivers. rest is the sum "
                 "of those too small to name.", NUMBER, {"{{thread}}": top(metric.rate("thread"))})


def lost_while_running(metric: Metric) -> Json:
    return colored(graph("CPUs lost while running", "Time that counts as on a CPU, but went to interrupts or was "
                         "stolen by the hypervisor. It is not part of any wait.", NUMBER,
                         {"{{by}}": metric.rate("by")}, stack=True))
