"""What the chart renders without a cluster."""

import json
import re

import pytest
import yaml

from harness.paths import ROOT
from harness.prometheus import promtool
from packages.helm import CHART, EVERYTHING, IMAGE, Tools, endpoint, only, pod

DASHBOARDS = ROOT / "dashboards"
VALUES = yaml.safe_load((CHART / "values.yaml").read_text())
# The user chooses the keys of these.
FREE_MAPS = ("labels", "nodeSelector", "excludeNodes")


def rule_groups(name, folder=DASHBOARDS):
    return yaml.safe_load((folder / "rules" / name).read_text())["groups"]


def alerts(objects):
    groups = only(objects, "PrometheusRule")["spec"]["groups"]
    return [rule for group in groups for rule in group["rules"] if "alert" in rule]


def key_paths(values, prefix=""):
    for key, value in values.items():
        yield prefix + key
        if isinstance(value, dict) and key not in FREE_MAPS:
            yield from key_paths(value, f"{prefix}{key}.")


@pytest.fixture(scope="module")
def tools(tmp_path_factory):
    return Tools(tmp_path_factory.mktemp("kubernetes"))


def refusal(tools, *flags):
    done = tools.run("helm", "template", CHART, IMAGE, *flags, check=False)
    assert done.returncode != 0
    return done.stderr


def test_the_repository_is_required(tools):
    done = tools.run("helm", "template", CHART, check=False)
    assert done.returncode != 0 and "set image.repository" in done.stderr


def test_a_tag_may_be_a_number(tools, tmp_path):
    (tmp_path / "values.yaml").write_text("image: {tag: 20261225}\n")
    for flag in "--set=image.tag=20261225", f"--values={tmp_path}/values.yaml":
        assert pod(tools.render(flag))["containers"][0]["image"].endswith(":20261225")


def test_the_pod_has_only_what_it_needs(tools):
    spec = pod(tools.render())
    [container] = spec["containers"]
    security = container["securityContext"]
    assert spec["hostPID"] and not spec.get("hostNetwork") and not spec["automountServiceAccountToken"]
    assert not security["privileged"] and not security["allowPrivilegeEscalation"]
    assert security["capabilities"] == {"drop": ["ALL"], "add": ["BPF", "PERFMON", "SETUID", "SETGID"]}
    sources = {volume["name"]: volume["hostPath"]["path"] for volume in spec["volumes"]}
    assert {(sources[mount["name"]], mount["mountPath"], mount["readOnly"]) for mount in container["volumeMounts"]} == {
        (path, f"/host{path}", True) for path in ("/sys", "/var/log/containers")}
    assert {"--path.sysfs=/host/sys", "--path.rootfs=/host"} <= set(container["args"])
    version = re.search(r"\bversion: '(.*)'", (ROOT / "meson.build").read_text())[1]
    assert container["image"] == f"localhost/exporter:{version}"


def test_the_liveness_probe_agrees_with_the_unit_s_watchdog(tools):
    probe = pod(tools.render())["containers"][0]["livenessProbe"]
    seconds = re.search(r"WatchdogSec=(\d+)s", (ROOT / "packaging/sched_exporter.service.in").read_text())[1]
    assert probe["httpGet"]["path"] == "/-/healthy"
    assert probe["periodSeconds"] * probe["failureThreshold"] == int(seconds)


def test_values_reach_the_pod_and_the_monitor(tools):
    objects = tools.render(*EVERYTHING)
    [container] = pod(objects)["containers"]
    assert {"BPF", "SYSLOG"} <= set(container["securityContext"]["capabilities"]["add"])
    assert {"--collector.stacks", "--web.listen-address=:9999",
            "--web.config.file=/etc/sched_exporter/web.yml"} <= set(container["args"])
    assert {"name": "usr", "mountPath": "/host/usr"} in container["volumeMounts"]
    assert "tcpSocket" in container["readinessProbe"] and "tcpSocket" in container["livenessProbe"]
    assert endpoint(objects)["scheme"] == "https"
    assert [one.get("targetLabel") for one in endpoint(objects)["relabelings"]] == ["job", "instance", None, "zone"]
    assert only(objects, "PrometheusRule")["metadata"]["labels"]["release"] == "prometheus"
    assert [one["kind"] for one in tools.render(
        "--set=podMonitor.enabled=false,prometheusRule.enabled=false,dashboards.enabled=false")] == ["DaemonSet"]


def test_the_monitor_finds_the_pods_under_the_job_that_the_rules_expect(tools):
    objects = tools.render()
    labels = only(objects, "DaemonSet")["spec"]["template"]["metadata"]["labels"]
    assert only(objects, "PodMonitor")["spec"]["selector"]["matchLabels"].items() <= labels.items()
    assert endpoint(objects)["port"] == pod(objects)["containers"][0]["ports"][0]["name"]
    assert endpoint(objects)["honorLabels"] is True
    [job] = [one["replacement"] for one in endpoint(objects)["relabelings"] if one.get("targetLabel") == "job"]
    assert re.fullmatch(re.search('job=~"(.*)"', rule_groups("sched_exporter.yml")[0]["rules"][0]["expr"])[1], job)


@pytest.mark.parametrize("flag, folder", [("false", DASHBOARDS), ("true", DASHBOARDS / "victoriametrics")],
                         ids=["prometheus", "victoriametrics"])
def test_a_packaged_chart_holds_the_rules_and_dashboards_unchanged(tools, tmp_path, flag, folder):
    tools.run("helm", "package", CHART, f"--destination={tmp_path}")
    [archive] = tmp_path.glob("*.tgz")
    objects = tools.render(f"--set=victoriaMetrics={flag}", chart=archive)
    assert {name: text for one in objects if one["kind"] == "ConfigMap" for name, text in one["data"].items()} == {
        f"sched-exporter-{path.name}": path.read_text() for path in folder.glob("*.json")}
    groups = rule_groups("sched_exporter.yml", folder)
    assert only(objects, "PrometheusRule")["spec"]["groups"] == groups
    objects = tools.render(f"--set=victoriaMetrics={flag},prometheusRule.slo=true", chart=archive)
    assert only(objects, "PrometheusRule")["spec"]["groups"] == groups + rule_groups("sched_exporter_slo.yml", folder)


def test_each_mistyped_key_is_named(tools):
    typos = [f"{path}X" for path in key_paths(VALUES)] + [
        "tolerations[0].efect", "imagePullSecrets[0].nmae", "extraVolumeMounts[0].readonly", "affinity.nodeAfinity",
        "podMonitor.endpoint.relabelings[0].target_label", "securityContext.seLinuxOptions.typ"]
    said = refusal(tools, *(f"--set={typo}=x" for typo in typos))
    assert [typo for typo in typos if typo.rpartition(".")[2] not in said] == []


@pytest.mark.parametrize("setting", [
    "podMonitor.enabled=off", "podMonitor.endpoint.interval=30", "port=70000", "extraArgs=--bpf.stats",
    "resources.limits.memory=256MB", "image.architectures={x86_64}", "prometheusRule.grafanaUrl=grafana.example.org"])
def test_a_wrong_value_is_named(tools, setting):
    assert re.search(setting.partition("=")[0].replace(".", "[./]"), refusal(tools, f"--set={setting}"))


def test_it_works_as_a_subchart(tools, tmp_path):
    (tmp_path / "Chart.yaml").write_text("{apiVersion: v2, name: parent, version: 1.0.0}")
    tools.run("helm", "package", CHART, f"--destination={tmp_path}/charts")
    assert "kind: DaemonSet" in tools.run("helm", "template", tmp_path, "--set=global.zone=a",
                                          "--set=sched-exporter.enabled=true,sched-exporter.image.repository=x").stdout


def test_without_a_cluster_it_assumes_the_usual_stack_and_says_so(tools):
    text = tools.run("helm", "template", CHART, IMAGE).stdout
    for kind, key in (("PodMonitor", "podMonitor"), ("PrometheusRule", "prometheusRule")):
        assert only(tools.render(), kind)["metadata"]["labels"]["release"] == "kube-prometheus-stack"
        assert re.search(f"# WARNING: .* Set {key}.labels", text)
        assert "release" not in only(tools.render(f"--set={key}.labels.team=ops"), kind)["metadata"]["labels"]


@pytest.mark.parametrize("limit, expected", [("50m", "50m"), ("0.05", "0.05"),
                                             ("1", VALUES["resources"]["requests"]["cpu"])])
def test_the_cpu_request_stays_within_a_limit(tools, limit, expected):
    [container] = pod(tools.render(f"--set=resources.limits.cpu={limit}"))["containers"]
    assert container["resources"]["requests"]["cpu"] == expected


def test_native_histograms_are_for_this_job_alone_and_off_by_default(tools):
    assert only(tools.render(), "PodMonitor")["spec"].keys() == {"selector", "podMetricsEndpoints"}
    spec = only(tools.render("--set=podMonitor.nativeHistograms=true"), "PodMonitor")["spec"]
    assert spec["scrapeNativeHistograms"] is True and spec["scrapeProtocols"][0] == "PrometheusProto"
    assert "only classic" in refusal(tools, "--set=podMonitor.nativeHistograms=true,victoriaMetrics=true")


def test_the_annotations_follow_the_endpoint_and_yield_to_the_user_s(tools):
    objects = tools.render("--set=scrapeAnnotations=true,podMonitor.endpoint.scheme=HTTPS,podMonitor.endpoint.path=/m",
                           r"--set=podAnnotations.prometheus\.io/port=443")
    assert only(objects, "DaemonSet")["spec"]["template"]["metadata"]["annotations"] == {
        f"prometheus.io/{name}": value for name, value in dict(scrape="true", port="443", scheme="https",
                                                               path="/m").items()}


def test_every_alert_links_to_the_user_s_runbook_and_grafana(tools):
    runbook, grafana = "https://git.example.org/alerts.md?ref=main", "https://example.org/grafana"
    before = alerts(tools.render("--set=prometheusRule.slo=true"))
    after = alerts(tools.render("--set=prometheusRule.slo=true", f"--set=prometheusRule.runbookUrl={runbook}",
                                f"--set=prometheusRule.grafanaUrl={grafana}/"))
    assert len(before) == len(after) > 0
    for old, new in zip(before, after):
        old = old["annotations"]
        assert new["annotations"] == old | {
            "runbook_url": f"{runbook}#{old['runbook'].partition('#')[2]}",
            "dashboard_url": grafana + old["dashboard_url"].removeprefix("http://localhost:3000")}


@pytest.mark.parametrize("setting, of_node, of_pod", [("alertNamespace=ops", "ops", "shop"),
                                                      ("alertLabels.namespace=ops", "ops", "ops")])
def test_alerts_get_the_namespace_that_an_alertmanager_config_matches(tools, tmp_path, setting, of_node, of_pod):
    objects = tools.render(f"--set=prometheusRule.{setting},prometheusRule.slo=true")
    [namespace] = {rule["labels"]["namespace"] for rule in alerts(objects)}
    assert all("severity" in rule["labels"] for rule in alerts(objects))
    groups = only(objects, "PrometheusRule")["spec"]["groups"]
    assert not any("namespace" in rule.get("labels", {}) for group in groups for rule in group["rules"]
                   if "record" in rule)

    probe = {"name": "probe", "rules": [{"alert": "Probe", "expr": "probe", "labels": {"namespace": namespace}}]}
    (tmp_path / "rules.json").write_text(json.dumps({"groups": [*groups, probe]}))
    (tmp_path / "test.json").write_text(json.dumps({"rule_files": ["rules.json"], "tests": [{
        "input_series": [{"series": series, "values": "1"}
                         for series in ('probe{of="node"}', 'probe{of="pod", namespace="shop"}')],
        "alert_rule_test": [{"eval_time": "0m", "alertname": "Probe", "exp_alerts": [
            {"exp_labels": {"of": "node", "namespace": of_node}}, {"exp_labels": {"of": "pod", "namespace": of_pod}}]}],
    }]}))
    done = promtool(3, "test", "rules", tmp_path / "test.json")
    assert done.returncode == 0, done.stdout
