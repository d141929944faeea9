"""The image, built by buildah on a bootstrapped Debian and run with the chart's security settings."""

import json
import os
import re
import shlex
import signal
from pathlib import Path

import pytest
import yaml

from harness.cgroups import Tree
from harness.exporter import Exporter
from harness.paths import ROOT
from harness.wait import wait_for
from packages.rootfs import debian_root
from packages.snapshot import revision_of, snapshot

VALUES = yaml.safe_load((ROOT / "packaging/helm/sched-exporter/values.yaml").read_text())
CAPABILITIES = VALUES["securityContext"]["capabilities"]["add"]
CAP_BPF = 1 << 39
BPF_CALLS = ["bpf", "perf_event_open"]
POD, CONTAINER = "0f6a1c52-7d3e-4b19-a8c4-52e09b7d61f3", "c4" * 32


class Image:
    def __init__(self, host, folder):
        self.host = host
        self.command = f"buildah --root={folder}/storage --runroot={folder}/run"

    def buildah(self, *words, timeout=120):
        return self.host.run(f"{self.command} {shlex.join(map(str, words))}", timeout=timeout).stdout.strip()

    def build(self):
        source = snapshot(self.host)
        self.revision = revision_of(self.host, source)
        base = self.buildah("from", "scratch")
        self.buildah("add", base, debian_root(), "/")
        self.buildah("commit", "--rm", base, "localhost/base")
        self.buildah("build", "--pull-never", "--isolation=chroot", "--build-arg=BASE=localhost/base",
                     "--tag=localhost/exporter", f"--file={source}/packaging/container/Containerfile", source,
                     timeout=1200)
        description = json.loads(self.buildah("inspect", "--type=image", "localhost/exporter"))
        self.entrypoint = description["OCIv1"]["config"]["Entrypoint"]


class Container(Exporter):
    """Without `may_call_bpf`, under buildah's own seccomp profile, which keeps bpf() for CAP_SYS_ADMIN."""

    def __init__(self, image, *flags, capabilities=CAPABILITIES, may_call_bpf=True):
        self.machine = image.host
        folder = Path(self.machine.tmpdir())
        self.links = folder / "links"
        self.links.mkdir(0o700)
        profile = json.loads(Path("/usr/share/containers/seccomp.json").read_text())
        if may_call_bpf:
            for rule in profile["syscalls"]:
                rule["names"] = [name for name in rule["names"] if name not in BPF_CALLS]
            profile["syscalls"].append({"names": BPF_CALLS, "action": "SCMP_ACT_ALLOW"})
        (folder / "seccomp.json").write_text(json.dumps(profile))
        # Within one buildah command, a drop wins over an add.
        name = image.buildah("from", "--pull-never", "--cap-drop=all", f"--security-opt=seccomp={folder}/seccomp.json",
                             "localhost/exporter")
        self._command = f"exec {image.command} " + shlex.join([
            "run", "--isolation=oci", "--runtime=runc", "--pid=host", "--network=host", "--cgroupns=private",
            *(f"--cap-add=CAP_{one}" for one in capabilities), "--volume=/sys:/host/sys:ro",
            f"--volume={self.links}:/host/var/log/containers:ro", name, "--", *image.entrypoint,
            "--web.listen-address=127.0.0.1:0", "--path.sysfs=/host/sys", "--path.rootfs=/host", *flags])

    @property
    def pid(self):
        """The exporter's, not buildah's."""
        return int(re.search(r"pid=(\d+)", self.machine.run(f"ss -Hltnp 'src 127.0.0.1:{self.port}'").stdout)[1])

    def __exit__(self, *exception):
        # buildah would answer a signal by killing the container.
        os.kill(self.pid, signal.SIGTERM)
        self.process.wait()
        super().__exit__(*exception)


@pytest.fixture(scope="module")
def image(host):
    built = Image(host, host.tmpdir())
    try:
        built.build()
        yield built
    finally:
        built.buildah("rm", "--all")


def test_it_is_small_and_holds_one_program(image):
    root = Path(image.buildah("mount", image.buildah("from", "--pull-never", "localhost/exporter")))
    assert sum(path.lstat().st_size for path in root.rglob("*")) < 16 << 20
    assert [path.name for path in root.rglob("*bin/*")] == ["sched_exporter"]
    for package in ("libc6", "libmicrohttpd12", "libiberty-dev"):
        assert (root / f"usr/share/doc/{package}/copyright").stat().st_size
        assert f"Package: {package}\n" in (root / "var/lib/dpkg/status.d" / package).read_text()


def test_it_knows_its_revision(image):
    container = image.buildah("from", "--pull-never", "localhost/exporter")
    version = image.buildah("run", "--isolation=chroot", container, "--", *image.entrypoint, "--version")
    assert f"(revision {image.revision})" in version


def test_it_becomes_nobody_and_measures_the_services_and_pods_of_the_host(host, image):
    with Tree(host) as tree, Container(image, "--cgroup.depth=16") as exporter:
        status = dict(re.findall(r"^(\w+):\t(\w+)", host.read(f"/proc/{exporter.pid}/status"), re.M))
        assert (status["Uid"], status["Seccomp"]) == ("65534", "2")
        assert int(status["CapEff"], 16) & ~CAP_BPF == 0
        for kind in ("mnt", "cgroup"):
            assert os.readlink(f"/proc/{exporter.pid}/ns/{kind}") != os.readlink(f"/proc/self/ns/{kind}")

        (exporter.links / f"api_shop_app-{CONTAINER}.log").symlink_to(f"/var/log/pods/shop_api_{POD}/app/0.log")
        service, pod = tree.make_all("web.service", f"kubepods/pod{POD}/{CONTAINER}")
        for cgroup, name in ((service, service.name), (pod, "k8s/shop/api/app")):
            with host.spawn("while sleep 0.01; do :; done") as sleeper:
                cgroup.add(sleeper.pid)
                wait_for(lambda: exporter.scrape().value("sched_cgroup_runqueue_wait_seconds_count", default=0,
                                                         cgroup=name) >= 20, what=f"waits of {name}", interval=0.2)
        exporter.scrape().check_consistent()
        assert exporter.request("/-/ready").status == 200
    assert not re.search("level=(warn|error)", exporter.log)


@pytest.mark.parametrize("settings, complaint", [
    (dict(capabilities=["SETUID", "SETGID"]), "CAP_BPF"),
    (dict(may_call_bpf=False), "seccomp"),
], ids=["capabilities", "seccomp"])
def test_it_says_what_the_runtime_withholds(image, settings, complaint):
    with pytest.raises(EOFError, match=f"(?s)stderr:.*{complaint}"), Container(image, **settings):
        pass
