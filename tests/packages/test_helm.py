"""The chart, checked by helm and by a real API server. No kubelet and no operator runs."""

import contextlib
import fcntl
import json
import re
import secrets
import shlex
import shutil
import socket
import subprocess

import pytest
import yaml

from harness.certificates import Authority
from harness.paths import CACHE, ROOT
from harness.wait import wait_for

CHART = ROOT / "packaging/helm/sched-exporter"
DASHBOARDS = ROOT / "dashboards"
IMAGE = "--set=image.repository=localhost/exporter"
EVERYTHING = ("--set=webConfigSecret=web,prometheusRule.slo=true,prometheusRule.labels.release=prometheus,port=9999",
              "--set=podMonitor.endpoint.scheme=https,podMonitor.endpoint.relabelings[0].targetLabel=zone",
              "--set=extraArgs={--collector.stacks,--bpf.stats},extraCapabilities={SYSLOG,SYS_ADMIN}",
              "--set=imagePullSecrets[0].name=pull,priorityClassName=system-node-critical,podAnnotations.a=b",
              "--set=extraVolumes[0].name=usr,extraVolumes[0].hostPath.path=/usr,dashboards.labels.grafana_dashboard=1",
              "--set=extraVolumeMounts[0].name=usr,extraVolumeMounts[0].mountPath=/host/usr")
NOTHING = tuple(f"--set={name}=null" for name in (
    "extraCapabilities", "securityContext.capabilities", "podMonitor.labels", "podMonitor.endpoint"))
TEXT = {"type": "string"}
TEXTS = {"type": "object", "additionalProperties": TEXT}


def record(**fields):
    return {"type": "object", "properties": fields}


def records(**fields):
    return {"type": "array", "items": record(**fields)}


# Stand-ins for the Prometheus operator's definitions, with only the fields that the chart uses. They catch a wrong
# shape, but cannot show that the operator agrees.
STAND_INS = {
    "PodMonitor": record(selector=record(matchLabels=TEXTS), podMetricsEndpoints=records(
        port=TEXT, interval=TEXT, scheme=TEXT, honorLabels={"type": "boolean"}, relabelings=records(
            action=TEXT, targetLabel=TEXT, replacement=TEXT, regex=TEXT,
            sourceLabels={"type": "array", "items": TEXT}))),
    "PrometheusRule": record(groups=records(name=TEXT, interval=TEXT, rules=records(
        record=TEXT, alert=TEXT, expr={"x-kubernetes-int-or-string": True}, keep_firing_for=TEXT, labels=TEXTS,
        annotations=TEXTS, **{"for": TEXT}))),
}


def definition(kind, spec):
    plural, group = f"{kind.lower()}s", "monitoring.coreos.com"
    version = dict(name="v1", served=True, storage=True, schema={"openAPIV3Schema": record(spec=spec)})
    return dict(apiVersion="apiextensions.k8s.io/v1", kind="CustomResourceDefinition",
                metadata={"name": f"{plural}.{group}"},
                spec=dict(group=group, scope="Namespaced", names=dict(kind=kind, plural=plural), versions=[version]))


def programs():
    prefix = CACHE / "kubernetes"
    CACHE.mkdir(parents=True, exist_ok=True)
    with open(CACHE / "kubernetes.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        # A marker, since an environment cannot be renamed once it is made.
        if not (prefix / "complete").exists():
            if not shutil.which("micromamba"):
                pytest.fail("install micromamba: it gets helm, kube-apiserver and etcd from conda-forge", pytrace=False)
            shutil.rmtree(prefix, ignore_errors=True)
            subprocess.run(["micromamba", "create", "-y", "-q", "-p", prefix, "--override-channels", "-c",
                            "conda-forge", "kubernetes-helm", "kubernetes-server", "kubernetes-client", "etcd"],
                           check=True)
            (prefix / "complete").touch()
    return prefix / "bin"


class Tools:
    """Runs with a home and a kubeconfig of its own, so that it can reach no cluster but the test's."""

    def __init__(self, home):
        self.bin = programs()
        self.home = home
        self.kubeconfig = home / "kubeconfig"
        self.kubeconfig.touch(0o600)

    def run(self, program, *words, stdin="", check=True):
        done = subprocess.run([self.bin / program, f"--kubeconfig={self.kubeconfig}", *words], input=stdin, text=True,
                              env={"HOME": self.home}, capture_output=True, timeout=120)
        assert not check or done.returncode == 0, done.stdout + done.stderr
        return done

    def render(self, *flags, chart=CHART):
        text = self.run("helm", "template", "test", chart, "--kube-version=1.31.0", IMAGE, *flags).stdout
        return list(filter(None, yaml.safe_load_all(text)))

    def dry_run(self, objects, check=True):
        return self.run("kubectl", "create", "--dry-run=server", "--validate=strict", "--output=name", "--filename=-",
                        stdin=yaml.safe_dump_all(objects), check=check)

    def server(self, program, *flags):
        return f"exec env -i {shlex.join([str(self.bin / program), *flags])}"


def free_ports(count):
    with contextlib.ExitStack() as stack:
        return [stack.enter_context(socket.create_server(("127.0.0.1", 0))).getsockname()[1] for _ in range(count)]


def only(objects, kind):
    [found] = [one for one in objects if one["kind"] == kind]
    return found


def pod(objects):
    return only(objects, "DaemonSet")["spec"]["template"]["spec"]


def endpoint(objects):
    return only(objects, "PodMonitor")["spec"]["podMetricsEndpoints"][0]


def rule_groups(name):
    return yaml.safe_load((DASHBOARDS / "rules" / name).read_text())["groups"]


@pytest.fixture(scope="module")
def tools(tmp_path_factory):
    return Tools(tmp_path_factory.mktemp("kubernetes"))


@pytest.fixture(scope="module")
def cluster(host, tools):
    home, token = tools.home, secrets.token_hex()
    client, peer, port = free_ports(3)
    client, peer = f"http://127.0.0.1:{client}", f"http://127.0.0.1:{peer}"
    authority = Authority(home, "ca")
    cert, key = authority.issue("server", "serverAuth", "IP:127.0.0.1")
    (home / "tokens").write_text(f"{token},test,test,system:masters\n")
    tools.kubeconfig.write_text(json.dumps({
        "apiVersion": "v1", "kind": "Config", "current-context": "test",
        "clusters": [{"name": "test", "cluster": {"server": f"https://127.0.0.1:{port}",
                                                  "certificate-authority": str(authority.cert)}}],
        "users": [{"name": "test", "user": {"token": token}}],
        "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test"}}]}))
    etcd = tools.server("etcd", f"--data-dir={home}/etcd", f"--listen-client-urls={client}",
                        f"--advertise-client-urls={client}", f"--listen-peer-urls={peer}",
                        f"--initial-advertise-peer-urls={peer}", f"--initial-cluster=default={peer}")
    # The endpoint reconciler refuses a loopback address.
    api = tools.server("kube-apiserver", f"--etcd-servers={client}", "--bind-address=127.0.0.1",
                       "--advertise-address=127.0.0.1", "--endpoint-reconciler-type=none", f"--secure-port={port}",
                       f"--tls-cert-file={cert}", f"--tls-private-key-file={key}", f"--token-auth-file={home}/tokens",
                       "--authorization-mode=RBAC", "--allow-privileged=false", "--service-account-issuer=test",
                       f"--service-account-key-file={cert}", f"--service-account-signing-key-file={key}",
                       "--service-cluster-ip-range=10.0.0.0/24")
    with host.spawn(etcd), host.spawn(api) as server:
        def is_up():
            assert server.status is None, server.describe()
            return tools.run("kubectl", "get", "namespace/default", check=False).returncode == 0

        wait_for(is_up, timeout=120, what="the API server", interval=1)
        tools.run("kubectl", "create", "--filename=-",
                  stdin=yaml.safe_dump_all(definition(*pair) for pair in STAND_INS.items()))
        tools.run("kubectl", "wait", "--for=condition=established", "--all", "customresourcedefinitions")
        yield tools


@pytest.mark.parametrize("flags", [(), EVERYTHING, NOTHING], ids=["defaults", "everything", "nothing"])
def test_lint_and_the_api_server_accept_it(cluster, flags):
    assert "0 chart(s) failed" in cluster.run("helm", "lint", "--strict", CHART, IMAGE, *flags).stdout
    objects = cluster.render(*flags)
    assert {one["kind"] for one in objects} == {"DaemonSet", "ConfigMap", *STAND_INS}
    assert len(cluster.dry_run(objects).stdout.split()) == len(objects)
    installed = cluster.run("helm", "install", "test", CHART, "--dry-run=server", IMAGE, *flags)
    assert "recursiveReadOnly: IfPossible" in installed.stdout


@pytest.mark.parametrize("plant, complaint", [
    (lambda objects: pod(objects).update(hostPid=True), "hostPid"),
    (lambda objects: pod(objects)["volumes"].pop(), 'Not found: "container-links"'),
    (lambda objects: pod(objects)["containers"][0].update(securityContext={"privileged": True}), "cluster policy"),
    (lambda objects: endpoint(objects).update(honor_labels=True), "honor_labels"),
], ids=["misspelt", "no-volume", "privileged", "monitor"])
def test_the_dry_run_refuses_a_planted_fault(cluster, plant, complaint):
    objects = cluster.render()
    plant(objects)
    done = cluster.dry_run(objects, check=False)
    assert done.returncode != 0 and complaint in done.stderr


def test_the_repository_is_required(tools):
    done = tools.run("helm", "template", CHART, check=False)
    assert done.returncode != 0 and "set image.repository" in done.stderr


def test_a_tag_that_is_a_number_is_refused(tools):
    done = tools.run("helm", "template", CHART, IMAGE, "--set=image.tag=20261225", check=False)
    assert done.returncode != 0 and "tag" in done.stderr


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


def test_a_packaged_chart_holds_the_rules_and_dashboards_unchanged(tools, tmp_path):
    tools.run("helm", "package", CHART, f"--destination={tmp_path}")
    [archive] = tmp_path.glob("*.tgz")
    objects = tools.render(chart=archive)
    assert {name: text for one in objects if one["kind"] == "ConfigMap" for name, text in one["data"].items()} == {
        f"sched-exporter-{path.name}": path.read_text() for path in DASHBOARDS.glob("*.json")}
    assert only(objects, "PrometheusRule")["spec"]["groups"] == rule_groups("sched_exporter.yml")
    assert only(tools.render("--set=prometheusRule.slo=true", chart=archive), "PrometheusRule")["spec"]["groups"] == (
        rule_groups("sched_exporter.yml") + rule_groups("sched_exporter_slo.yml"))
