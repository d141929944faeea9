"""Makes the rule files from the files in templates/. It works on their text, so that the comments stay.

Beyond the placeholders of Site.fill, a template has:
- the PHRASES below;
- in each alert, the annotation "dashboard: BOARD", which becomes the alert's links.
Each alert's expression also loses the replica labels, and each scraped metric gains the site's selector.
"""

import re
import textwrap
from pathlib import Path

from .grafana import uid
from .site import Site

TEMPLATES = {path.stem: path.read_text() for path in sorted(Path(__file__).with_name("templates").glob("*.yml.in"))}
HEADER = "# Generated. docs/monitoring.md has the command that writes this file with your own settings.\n"
THRESHOLD = re.compile(r'(?<=record: ")(sched:[\w:]+)", expr: vector\(([^)]*)\)')
THRESHOLDS = {name: float(value) for text in TEMPLATES.values() for name, value in THRESHOLD.findall(text)}
EXPRESSION = re.compile(r"^ {8}expr: (?:\|\n((?: {10}.*\n)+)|(.*\n))", re.M)
ALERT = re.compile(r"^ {6}- alert: (\w+)\n(?: {8}.*\n)+", re.M)
SCRAPED = re.compile(r"(?<![\w:])(sched_\w+)(?![\w:])(?:\{([^}]*)\})?")

PHRASES = {
    "goes_last": """\
sum without (cause) (rate(sched_cgroup_wait_cause_seconds_total{cause="low_priority"}[5m]))
> sum without (cause) (rate(sched_cgroup_wait_cause_seconds_total{cause!="low_priority"}[5m]))""",
    # In an old vmalert, only "index" gives an empty string for a label that is missing.
    "node": """\
{{- $cluster := index $labels "@cluster" }}
{{- $node := printf "@cluster=%q, job=%q, instance=%q" $cluster $labels.job $labels.instance }}""",
}
# The variables that a link to a board sets, beyond those that choose the node.
SUBJECTS = {"service": ["cgroup"], "functions": ["probe"]}


def block(expression: str) -> str:
    return "        expr: |\n" + textwrap.indent(expression, " " * 10)


def expression_of(match: re.Match[str]) -> str:
    return textwrap.dedent(match[1] or match[2])


def once_for_all_replicas(match: re.Match[str]) -> str:
    expression = expression_of(match)
    if "@replicas" in expression:
        return match[0]
    return block(f"max without (@replicas) (\n{textwrap.indent(expression, '  ')})\n")


def selected(match: re.Match[str]) -> str:
    """Always a block, in which a selector can hold what YAML would otherwise read as its own."""
    def narrowed(metric: re.Match[str]) -> str:
        return metric[1] + "{" + (metric[2] or 'job!=""') + "@selector}"

    return block(SCRAPED.sub(narrowed, expression_of(match)))


def links(alert: str, board: str) -> str:
    labels = {"cluster": "@cluster"} | {name: name for name in ["job", "instance", *SUBJECTS.get(board, [])]}
    variables = [f"{{{{- with $labels.{label} }}}}&var-{name}={{{{ urlquery . }}}}{{{{ end }}}}"
                 for name, label in labels.items()]
    lines = [f"runbook: docs/alerts.md#{alert.lower()}", f"runbook_url: @runbook_url#{alert.lower()}",
             "dashboard_url: >-", f"  @grafana_url/d/{uid(board)}?from=now-1h&to=now",
             *(f"  {variable}" for variable in variables)]
    return textwrap.indent("\n".join(lines), " " * 10)


def finished(alert: re.Match[str]) -> str:
    text = EXPRESSION.sub(once_for_all_replicas, alert[0])
    return re.sub(r"^ {10}dashboard: (\w+)$", lambda line: links(alert[1], line[1]), text, flags=re.M)


def rule_file(name: str, site: Site) -> str:
    def threshold(match: re.Match[str]) -> str:
        return f'{match[1]}", expr: vector({site.thresholds.get(match[1], THRESHOLDS[match[1]]):.15g})'

    text = re.sub(rf"^( *)@({'|'.join(PHRASES)})\b", lambda match: textwrap.indent(PHRASES[match[2]], match[1]),
                  TEMPLATES[name], flags=re.M)
    text = ALERT.sub(finished, THRESHOLD.sub(threshold, text))
    return HEADER + site.fill(EXPRESSION.sub(selected, text) if site.selector else text)
