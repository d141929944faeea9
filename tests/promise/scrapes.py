"""The facts about metrics: those in released.yaml, and those in a real scrape."""

from live.formats import PROTOBUF, parse_protobuf
from promise.record import RELEASED


def released_facts(metrics):
    facts = set()
    for name, metric in metrics.items():
        facts.add((name, "type", metric["type"]))
        facts.update((name, "label", label) for label in [*metric.get("labels", ()), *metric.get("values", ())])
        for label, values in metric.get("values", {}).items():
            facts.update((name, label, "=", value) for value in values)
        if metric["type"] == "histogram":
            layout = RELEASED["histograms"][metric["layout"]]
            facts.add((name, "native schema", layout["native_schema"]))
            facts.update((name, "le", "=", bound) for bound in layout["le"])
    return facts


def offered_facts(exporter, metrics):
    """Values are listed only for `le` and the labels whose values `metrics` records, as the others vary by machine."""
    scrape, facts = exporter.scrape(), set()
    for name, kind in scrape.types.items():
        series = scrape.series(f"{name}_bucket" if kind == "histogram" else name)
        if not series:
            continue
        facts.add((name, "type", kind))
        on_all = set.intersection(*(set(one.labels) for one in series))
        facts.update((name, "label", label) for label in on_all - {"le"})
        metric = metrics.get(name, {})
        for label in on_all & {"le", *metric.get("values", ())}:
            values = {one.labels[label] for one in series}
            if label in metric.get("labels", ()):
                values &= set(metric["values"][label])
            facts.update((name, label, "=", value) for value in values)
    for name, family in parse_protobuf(exporter.request("/metrics", headers={"Accept": PROTOBUF}).body).items():
        facts.update((name, "native schema", str(one.histogram.schema))
                     for one in family.metric if one.histogram.HasField("schema"))
    return facts


def only(metrics, facts):
    return {fact for fact in facts if fact[0] in metrics}
