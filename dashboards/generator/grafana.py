"""Panels and dashboards, in the part of Grafana's classic JSON that versions 10 to 12 share."""

from dataclasses import dataclass
from typing import Any

from .promql import Metric

Json = dict[str, Any]
Queries = dict[str, str]  # by legend

DATASOURCE = {"type": "prometheus", "uid": "${datasource}"}
TAG = "sched_exporter"
COLUMNS = 24
# Grafana's units. A rate of seconds per second is a NUMBER of threads or of CPUs, and the panel's title says which.
NUMBER, SECONDS, SHARE, PER_SECOND, BYTES = "short", "s", "percentunit", "cps", "bytes"


def uid(name: str) -> str:
    return f"sched-exporter-{name}"


def link(board: str, **labels: str) -> Json:
    """Opens a board with each of its named variables set to a label of the series that was clicked."""
    kept = [f"${{{name}:queryparam}}" for name in ("datasource", "job", "instance") if name not in labels]
    chosen = [f"var-{name}=${{__field.labels.{label}:percentencode}}" for name, label in labels.items()]
    return {"title": f"Open in the {board} dashboard",
            "url": f"/d/{uid(board)}?" + "&".join(["${__url_time_range}", *kept, *chosen])}


TO_NODE = link("node", instance="instance")
TO_SERVICE = link("service", cgroup="cgroup")
TO_CULPRIT = link("service", cgroup="culprit")


def panel(kind: str, title: str, description: str, queries: Queries, defaults: Json, options: Json,
          **target: Any) -> Json:
    targets = [{"refId": chr(ord("A") + index), "datasource": DATASOURCE, "expr": expression, "legendFormat": legend,
                **target} for index, (legend, expression) in enumerate(queries.items())]
    return {"type": kind, "title": title, "description": description, "datasource": DATASOURCE, "targets": targets,
            "fieldConfig": {"defaults": defaults, "overrides": []}, "options": options}


def stat(title: str, description: str, unit: str, queries: Queries, bad: tuple[float, float] | None = None) -> Json:
    """`bad` holds the thresholds at which the value turns orange and red."""
    steps = zip(("green", "orange", "red"), (None, *bad)) if bad else zip(["text"], [None])
    defaults = {"unit": unit, "color": {"mode": "thresholds"},
                "thresholds": {"mode": "absolute", "steps": [{"color": c, "value": v} for c, v in steps]}}
    is_named = any("{{" in legend for legend in queries)
    options = {"colorMode": "value", "graphMode": "none", "justifyMode": "auto", "orientation": "auto",
               "textMode": "value_and_name" if is_named else "auto", "wideLayout": True, "showPercentChange": False,
               "reduceOptions": {"calcs": ["lastNotNull"]}}
    # An instant query, because with a range query a node that has gone would keep showing its last value.
    return panel("stat", title, description, queries, defaults, options, instant=True, range=False)


def graph(title: str, description: str, unit: str, queries: Queries, *, stack: bool = False, log: bool = False,
          to: Json | None = None, empty: str = "") -> Json:
    """`empty` is shown in place of "No data"."""
    custom = {"fillOpacity": 40 if stack else 0, "showPoints": "auto",
              "stacking": {"mode": "normal" if stack else "none"},
              "scaleDistribution": {"type": "log", "log": 10} if log else {"type": "linear"}}
    optional: Json = {"min": None if log else 0, "links": [to] if to else None, "noValue": empty or None}
    defaults = {"unit": unit, "custom": custom} | {key: value for key, value in optional.items() if value is not None}
    options = {"legend": {"showLegend": True, "displayMode": "table", "placement": "bottom", "calcs": ["mean", "max"],
                          "sortBy": "Max", "sortDesc": True},
               "tooltip": {"mode": "multi", "sort": "desc"}}
    return panel("timeseries", title, description, queries, defaults, options)


def heatmaps(title: str, description: str, metric: Metric) -> list[Json]:
    """One for classic and one for native histograms, since Grafana must be told which form a query returns."""
    options = {"calculate": False, "cellGap": 1, "showValue": "never", "filterValues": {"le": 1e-9},
               "color": {"mode": "scheme", "scheme": "Spectral", "steps": 64, "scale": "exponential",
                         "exponent": 0.5, "fill": "dark-orange", "reverse": False},
               "exemplars": {"color": "purple"}, "legend": {"show": True}, "yAxis": {"unit": SECONDS},
               "cellValues": {"unit": PER_SECOND}, "tooltip": {"mode": "single", "yHistogram": True}}

    def one(storage: str, queries: Queries, layout: str, form: str) -> Json:
        return panel("heatmap", f"{title} ({storage} buckets)",
                     f"{description} Empty unless Prometheus stores {storage} histograms.", queries, {},
                     {**options, "rowsFrame": {"layout": layout}}, format=form) | {"maxDataPoints": 120}

    return [one("classic", {"{{le}}": metric.rate("le", "_bucket")}, "le", "heatmap"),
            one("native", {"__auto": metric.rate()}, "auto", "time_series")]


def quantiles(metric: Metric) -> Queries:
    return {"p50": metric.quantile(0.5), "p99": metric.quantile(0.99), "p99.9": metric.quantile(0.999)}


def variable(name: str, selector: str, everything: str = ".*", offer_all: bool = True) -> Json:
    """`everything` is the regex behind the choice All. Its default also matches a series without the label."""
    return {"type": "query", "name": name, "label": name.capitalize(), "datasource": DATASOURCE,
            "query": f"label_values({selector}, {name})", "refresh": 2, "sort": 1, "multi": True,
            "includeAll": offer_all, "allValue": everything}


@dataclass(frozen=True)
class Board:
    """`rows` maps a heading to lines of panels. The panels of a line share its width."""

    name: str
    description: str
    rows: dict[str, list[list[Json]]]
    variables: tuple[Json, ...] = ()
    one_node: bool = False

    def _panels(self) -> list[Json]:
        placed: list[Json] = []
        y = 0
        for heading, lines in self.rows.items():
            for line in [[{"type": "row", "title": heading, "collapsed": False, "panels": []}], *lines]:
                height = max({"row": 1, "stat": 4}.get(one["type"], 10) for one in line)
                edges = [COLUMNS * index // len(line) for index in range(len(line) + 1)]
                for one, left, right in zip(line, edges, edges[1:]):
                    position = {"x": left, "y": y, "w": right - left, "h": height}
                    placed.append({"id": len(placed) + 1, **one, "gridPos": position})
                y += height
        return placed

    def json(self) -> Json:
        variables = [
            {"type": "datasource", "name": "datasource", "label": "Data source", "query": "prometheus"},
            variable("job", "sched_exporter_build_info", ".+"),
            variable("instance", 'sched_exporter_build_info{job=~"$job"}', ".+", offer_all=not self.one_node),
            *self.variables]
        others = {"type": "dashboards", "title": "Scheduling", "tags": [TAG], "asDropdown": False, "keepTime": True,
                  "includeVars": True, "targetBlank": False, "icon": "dashboard", "tooltip": ""}
        return {"uid": uid(self.name), "title": f"Scheduling / {self.name.capitalize()}",
                "description": self.description, "tags": [TAG], "schemaVersion": 39, "editable": False,
                "graphTooltip": 1, "time": {"from": "now-1h", "to": "now"}, "refresh": "1m", "links": [others],
                "templating": {"list": variables}, "panels": self._panels()}
