"""`helm install` against a real API server and DaemonSet controller, first without the operator's CRDs."""

import re
import shlex
import subprocess

import pytest
import yaml

from harness.exporter import Exporter
from harness.paths import ROOT
from harness.process import TIMEOUT
from harness.prometheus import Prometheus, target_of
from harness.wait import wait_for
from packages.cluster import GROUP, Cluster
from packages.helm import CHART, EVERYTHING, IMAGE, NOTHING, endpoint, pod

RELEASED = "ba46e7c"
MANUAL = (ROOT / "docs/kubernetes.md").read_text()
NAMESPACE = "--namespace=monitoring"
LINUX = {"kubernetes.io/os": "linux", "kubernetes.io/arch": "amd64"}
NODES = {
    "amd64": LINUX | {"pool": "a"},
    "arm64": LINUX | {"kubernetes.io/arch": "arm64", "pool": "b"},
    "eks-auto": LINUX | {"eks.amazonaws.com/compute-type": "auto"},
    "s390x": LINUX | {"kubernetes.io/arch": "s390x", "pool": "a"},
    "windows": LINUX | {"kubernetes.io/os": "windows", "pool": "a"},
    "fargate": LINUX | {"eks.amazonaws.com/compute-type": "fargate", "pool": "a"},
    "virtual": LINUX | {"type": "virtual-kubelet", "pool": "b"},
}
# What the job `kubernetes-pods` of the community's Prometheus chart does with a pod.
BY_ANNOTATION = yaml.safe_load("""
job_name: kubernetes-pods
honor_labels: true
kubernetes_sd_configs: [{role: pod}]
relabel_configs:
  - {action: keep, source_labels: [__meta_kubernetes_pod_annotation_prometheus_io_scrape], regex: "true"}
  - source_labels: [__meta_kubernetes_pod_ip, __meta_kubernetes_pod_annotation_prometheus_io_port]
    separator: ":"
    target_label: __address__
  - {action: labelmap, regex: __meta_kubernetes_pod_label_(.+)}
  - {source_labels: [__meta_kubernetes_namespace], target_label: namespace}
  - {source_labels: [__meta_kubernetes_pod_name], target_label: pod}
""")


def resource(kind, name, labels=None):
    return {"apiVersion": "v1", "kind": kind, "metadata": {"name": name, "labels": labels or {}}}


def server(name, selector, namespaces={}, kind="Prometheus", **spec):
    """A Prometheus object with the same selectors for monitors and for rules. None leaves a selector out."""
    namespace, name = name.split("/")
    for field in ("podMonitor", "rule") if kind == "Prometheus" else ("podMonitor",):
        spec |= {f"{field}Selector": selector, f"{field}NamespaceSelector": namespaces}
    return {"apiVersion": f"{GROUP}/{'v1' if kind == 'Prometheus' else 'v1alpha1'}", "kind": kind,
            "metadata": {"namespace": namespace, "name": name},
            "spec": {key: value for key, value in spec.items() if value is not None}}


def stack(name):
    """The Prometheus object of a release of kube-prometheus-stack with its defaults."""
    return server(name, {"matchLabels": {"release": name.split("/")[1]}})


def expression(key, operator, *values):
    return {"key": key, "operator": operator, "values": list(values)}


@pytest.fixture(scope="module")
def started(host, tmp_path_factory):
    with Cluster(tmp_path_factory.mktemp("kubernetes")).running(host) as cluster:
        cluster.apply(resource("Namespace", "monitoring", {"team": "ops"}), resource("Namespace", "other"),
                      *(resource("Node", *node) for node in NODES.items()))
        yield cluster


@pytest.fixture
def cluster(started):
    yield started
    started.run("helm", "uninstall", "sched-exporter", NAMESPACE, "--ignore-not-found")
    # No garbage collector runs.
    started.run("kubectl", "delete", "pods", NAMESPACE, "--all", "--force")


@pytest.fixture(scope="module")
def defined(started):
    started.add_definitions()


@pytest.fixture
def operator(defined, cluster):
    yield cluster
    cluster.run("kubectl", "delete", "prometheuses,prometheusagents", "--all", "--all-namespaces")


def install(cluster, *flags, check=True):
    """Runs the manual's command, and returns the notes or the error."""
    command = re.search(r"^helm install (.*\\\n)*.*", MANUAL, re.M)[0]
    words = shlex.split(command.replace("\\\n", "").replace("REGISTRY", "localhost"))
    done = cluster.run(*words, *flags, check=check)
    return done.stdout.partition("NOTES:")[2] if check else done.stderr


def upgrade(cluster, *flags):
    return cluster.run("helm", "upgrade", "sched-exporter", CHART, NAMESPACE, IMAGE, *flags).stdout


def selected(cluster, selector):
    """The kinds of the chart's objects that match, by the API server's judgement."""
    return {one["kind"] for one in cluster.get("podmonitors,prometheusrules", f"--selector={selector}")}


def pods_by_node(cluster):
    def wanted():
        [daemon_set] = cluster.get("daemonsets")
        return daemon_set["status"].get("observedGeneration") and daemon_set["status"]

    count = wait_for(wanted, TIMEOUT, "the DaemonSet controller", interval=0.2)["desiredNumberScheduled"]
    wait_for(lambda: len(cluster.get("pods")) == count, TIMEOUT, f"{count} pods", interval=0.2)
    return {one["spec"]["affinity"]["nodeAffinity"]["requiredDuringSchedulingIgnoredDuringExecution"]
            ["nodeSelectorTerms"][0]["matchFields"][0]["values"][0]: one for one in cluster.get("pods")}


def test_without_the_crds_it_is_scraped_by_annotation_or_by_the_manual_s_config(cluster, live):
    own = yaml.safe_load(re.search(r"```yaml\n(scrape_configs:.*?)```", MANUAL, re.S)[1])["scrape_configs"][0]
    with Exporter(live) as exporter, target_of(exporter) as address:
        notes = install(cluster, f"--set=port={address.rpartition(':')[2]},nodeSelector.pool=a")
        assert "only if your Prometheus follows prometheus.io/scrape" in notes
        # In kubelet's place, this says that the pod runs, and that the exporter on this machine is that pod.
        name = pods_by_node(cluster)["amd64"]["metadata"]["name"]
        cluster.run("kubectl", "patch", "pod", name, NAMESPACE, "--subresource=status",
                    '--patch={"status": {"phase": "Running", "podIP": "127.0.0.1", "podIPs": [{"ip": "127.0.0.1"}]}}')
        queries = re.findall(r"count\(.*", notes)
        assert len(queries) == 2
        for job in (BY_ANNOTATION, own):
            discovery = [job["kubernetes_sd_configs"][0] | {"kubeconfig_file": str(cluster.kubeconfig)}]
            with Prometheus(3, [job | {"kubernetes_sd_configs": discovery, "scrape_interval": "2s"}],
                            [ROOT / "dashboards/rules/sched_exporter.yml"]) as prometheus:
                for query in queries:
                    wait_for(lambda: prometheus.values(query) == {(): 1}, 120, query, interval=0.5)


def test_without_the_crds_a_monitor_that_was_asked_for_is_an_error(cluster):
    assert 'no matches for kind "PodMonitor"' in install(cluster, "--set=podMonitor.enabled=true", check=False)


def test_a_monitor_that_was_turned_off_brings_no_second_scrape_and_a_warning(cluster):
    assert "NOT SCRAPED" in install(cluster, "--set=podMonitor.enabled=false")
    assert not cluster.get("daemonsets")[0]["spec"]["template"]["metadata"].get("annotations")


@pytest.mark.parametrize("values, expected", [
    ({}, {"amd64", "arm64", "eks-auto"}),
    ({"image": {"architectures": ["arm64"]}}, {"arm64"}),
    ({"excludeNodes": {"type": None, "pool": ["a"]}}, {"arm64", "eks-auto", "virtual"}),
    ({"affinity": {"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": [
        {"matchExpressions": [expression("pool", "In", pool)]} for pool in "ab"]}}}}, {"amd64", "arm64"}),
], ids=["defaults", "one-architecture", "other-exclusions", "own-affinity"])
def test_it_stays_off_nodes_that_cannot_run_it(cluster, tmp_path, values, expected):
    (tmp_path / "values.yaml").write_text(yaml.safe_dump(values))
    install(cluster, f"--values={tmp_path}/values.yaml")
    assert pods_by_node(cluster).keys() == expected


# From here on, the cluster has the CRDs.

@pytest.mark.parametrize("flags", [(), EVERYTHING, NOTHING], ids=["defaults", "everything", "nothing"])
def test_lint_and_the_api_server_accept_it(operator, flags):
    assert "0 chart(s) failed" in operator.run("helm", "lint", "--strict", CHART, IMAGE, *flags).stdout
    objects = operator.render(*flags)
    assert {one["kind"] for one in objects} == {"DaemonSet", "ConfigMap", "PodMonitor", "PrometheusRule"}
    assert len(operator.dry_run(objects).stdout.split()) == len(objects)
    installed = operator.run("helm", "install", "test", CHART, "--dry-run=server", IMAGE, *flags)
    assert "recursiveReadOnly: IfPossible" in installed.stdout


@pytest.mark.parametrize("plant, complaint", [
    (lambda objects: pod(objects).update(hostPid=True), "hostPid"),
    (lambda objects: pod(objects)["volumes"].pop(), 'Not found: "container-links"'),
    (lambda objects: pod(objects)["containers"][0].update(securityContext={"privileged": True}), "cluster policy"),
    (lambda objects: endpoint(objects).update(honor_labels=True), "honor_labels"),
], ids=["misspelt", "no-volume", "privileged", "monitor"])
def test_the_dry_run_refuses_a_planted_fault(operator, plant, complaint):
    objects = operator.render()
    plant(objects)
    done = operator.dry_run(objects, check=False)
    assert done.returncode != 0 and complaint in done.stderr


@pytest.mark.parametrize("servers, selector", [
    pytest.param([stack("monitoring/kps")], "release=kps", id="kube-prometheus-stack"),
    pytest.param([stack("other/kps")], "release=kps", id="in another namespace"),
    pytest.param([stack("other/far"), stack("monitoring/near")], "release=near", id="two stacks"),
    pytest.param([server("monitoring/k8s", {}, None)], "!release", id="selects all"),
    pytest.param([server("other/k8s", {"matchExpressions": [
        expression("tier", "In", "a", "b"), expression("watched", "Exists"), expression("release", "DoesNotExist"),
        expression("tier", "NotIn", "c")]}, {"matchLabels": {"team": "ops"}})],
        "tier in (a,b),watched,!release", id="expressions"),
    pytest.param([server("other/agent", {"matchLabels": {"a": "b"}}, kind="PrometheusAgent"),
                  server("other/ruler", None) | {"spec": {"ruleSelector": {"matchLabels": {"a": "b"}},
                                                          "ruleNamespaceSelector": {}}}], "a=b", id="agent"),
])
def test_the_quick_start_is_selected(operator, servers, selector):
    operator.apply(*servers)
    notes = install(operator)
    assert selected(operator, selector) == {"PodMonitor", "PrometheusRule"}
    assert "WARNING" not in notes and "selects the PodMonitor" in notes and "selects the PrometheusRule" in notes
    assert not operator.get("daemonsets")[0]["spec"]["template"]["metadata"].get("annotations")


@pytest.mark.parametrize("servers, flags, warnings", [
    pytest.param([], [], ["saw no Prometheus"], id="none"),
    pytest.param([stack("other/a"), stack("other/b")], [], ["NOT SCRAPED", '"release":"a"', '"release":"b"'], id="two"),
    pytest.param([stack("other/kps")], ["--set=podMonitor.labels.release=typo"], ["NOT SCRAPED", '"release":"kps"'],
                 id="wrong label"),
    pytest.param([stack("other/kps")], ["--set=prometheusRule.labels.release=typo"], ["NOT LOADED"], id="rules"),
    pytest.param([server("other/k8s", {}, None)], [], ["NOT SCRAPED", "does not watch"], id="own namespace only"),
    pytest.param([server("other/k8s", {}, {"matchLabels": {"team": "web"}})], [], ["NOT SCRAPED", "does not watch"],
                 id="other namespaces"),
    pytest.param([server("monitoring/k8s", None)], [], ["NOT SCRAPED", "has no podMonitorSelector"], id="no selector"),
    pytest.param([server("monitoring/k8s", {}, overrideHonorLabels=True)], [], ["overrideHonorLabels"], id="override"),
])
def test_the_notes_warn(operator, servers, flags, warnings):
    if servers:
        operator.apply(*servers)
    notes = install(operator, "--dry-run=server", *flags)
    assert all(words in notes for words in ("WARNING", *warnings)), notes


def test_an_upgrade_stays_with_its_prometheus(operator):
    operator.apply(stack("other/first"))
    install(operator)
    operator.apply(stack("monitoring/second"), server("monitoring/third", {}))
    for flags in [], ["--set=lookUpPrometheus=true"]:
        assert "WARNING" not in upgrade(operator, *flags)
        assert selected(operator, "release=first") == {"PodMonitor", "PrometheusRule"}


def test_an_upgrade_keeps_the_label_that_it_found_beside_the_user_s(operator):
    operator.apply(stack("other/kps"))
    own = "--set=podMonitor.labels.team=x,prometheusRule.labels.team=x"
    install(operator, own)
    upgrade(operator, own)
    assert selected(operator, "release=kps,team=x") == {"PodMonitor", "PrometheusRule"}
    upgrade(operator, "--reset-values")
    assert selected(operator, "release=kps,!team") == {"PodMonitor", "PrometheusRule"}


def test_an_upgrade_that_adds_the_rules_finds_their_label(operator):
    operator.apply(stack("other/kps"))
    install(operator, "--set=prometheusRule.enabled=false")
    assert "WARNING" not in upgrade(operator, "--set=prometheusRule.enabled=true")
    assert selected(operator, "release=kps") == {"PodMonitor", "PrometheusRule"}


def test_an_account_that_is_confined_to_the_namespace_is_told_what_to_set(operator):
    operator.run("kubectl", "create", "rolebinding", "confined", NAMESPACE, "--clusterrole=cluster-admin", "--user=dev")
    confined = ("--kube-as-user=dev", "--create-namespace=false")
    assert "set lookUpPrometheus=false" in install(operator, *confined, check=False)
    assert "cannot tell" in install(operator, *confined, "--set=lookUpPrometheus=false")
    assert "keeps its labels" in upgrade(operator, *confined, "--reset-values")
    upgrade(operator, *confined, "--set=podMonitor.labels.release=stack")
    assert selected(operator, "release=stack") == {"PodMonitor"}


def test_the_released_chart_upgrades_with_its_values(operator, tmp_path):
    subprocess.run(f"git archive {RELEASED} packaging/helm dashboards | tar -xC {tmp_path}", shell=True, cwd=ROOT,
                   check=True)
    old = tmp_path / CHART.relative_to(ROOT)
    operator.apply(stack("monitoring/kps"))
    operator.run("helm", "install", "sched-exporter", old, NAMESPACE, IMAGE, "--set=resources.limits.cpu=50m")
    assert selected(operator, "release=kps") == set()
    for flag in ("--reuse-values", "--reset-then-reuse-values", f"--values={old}/values.yaml"):
        assert "set lookUpPrometheus=true" in upgrade(operator, flag)
        assert selected(operator, "!release") == {"PodMonitor", "PrometheusRule"}
    assert "WARNING" not in upgrade(operator, "--reuse-values", "--set=lookUpPrometheus=true")
    assert selected(operator, "release=kps") == {"PodMonitor", "PrometheusRule"}
