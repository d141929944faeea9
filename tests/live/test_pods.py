"""Pods whose links come late, are cut or go away, and pods that run in a sandbox."""

import contextlib
import shlex
import time

import pytest

from harness.blame import WAIT, names
from harness.cgroups import Tree
from harness.exporter import Exporter
from harness.wait import wait_for
from live.node import ID, PAUSE, POD, UID, Node

OTHER = "ef" * 32


def pod_names(exporter):
    return {name for name in names(exporter.scrape()) if name.startswith("k8s/")}


def watch(exporter, seconds):
    """Every pod name that appears in that time."""
    seen, end = set(), time.monotonic() + seconds
    wait_for(lambda: seen.update(pod_names(exporter)) or time.monotonic() > end, seconds + 30, interval=0.25)
    return seen


@contextlib.contextmanager
def occupied(cgroup, command):
    """A process in a real cgroup that keeps waking. A line of input renames it."""
    script = (f'echo $$ >{cgroup.folder}/cgroup.procs; printf %s "$0" >/proc/self/comm; echo; '
              'while :; do read -t 0.01 name && printf %s "$name" >/proc/self/comm; done')
    shell = "sh" if cgroup.machine.is_guest else "bash"
    with cgroup.machine.spawn(shlex.join(["exec", shell, "-c", script, command])) as process:
        process.readline()
        yield process


def test_a_slow_start_makes_no_name_but_the_container_s_real_one(live):
    """The pause container is still runc for 9 s, and each run of the container gets its link after 6 s."""
    node = Node(live)
    node.link("other", "app", container_id="12" * 32, uid="f" * 32)
    with Tree(live) as tree, Exporter(live, *tree.as_hierarchy(), f"--path.rootfs={node.root}") as exporter:
        pause, first = tree.make_top(f"{POD}/{PAUSE}", f"{POD}/{ID}")
        with occupied(pause, "runc:[2:INIT]") as sandbox:
            with occupied(first, "nginx"):
                assert watch(exporter, 6) == set()
                node.link("web", "app")
                wait_for(lambda: pod_names(exporter))
            tree.remove(f".{first.name}")
            with occupied(*tree.make_top(f"{POD}/{OTHER}"), "nginx"):
                seen = watch(exporter, 3)
                sandbox.send("pause")
                seen |= watch(exporter, 3)
                node.link("web", "app", container_id=OTHER)
                wait_for(lambda: exporter.scrape().series("sched_cgroup_info", container_id=OTHER))
                assert seen | pod_names(exporter) == {"k8s/shop/web/app"}


@pytest.mark.parametrize("pod_length", [244, 242], ids=["no digit", "one digit that all share"])
def test_two_containers_whose_links_lost_their_ids_get_two_names(live, pod_length):
    node, pod = Node(live), "p" * pod_length
    ids = {"a": "a1" * 32, "b": "a2" * 32}
    node.put_process(f"{POD}/{'a3' * 32}", "pause", 6)
    for pid, (container, container_id) in enumerate(ids.items(), 7):
        node.link(pod, container, container_id)
        node.put_process(f"{POD}/{container_id}", "app", pid, mounts=(
            f"90 80 8:1 /var/lib/kubelet/pods/{UID}/containers/{container}/1c2d /dev/termination-log rw - ext4 x rw\n"))
    assert {labels["container"]: labels["container_id"] for labels in node.info(node.procfs).values()
            if labels["pod"] == pod} == ids


def test_under_cri_o_a_container_that_waits_for_its_link_is_no_sandbox(live):
    """CRI-O keeps an empty cgroup for the pause container that it does not run."""
    node = Node(live)
    node.link("web", "app", container_id=OTHER)
    node.make(f"{POD}/crio-{PAUSE}")
    node.put_process(f"{POD}/crio-{ID}", "nginx", 7)
    with node.exporter(node.procfs) as exporter:
        assert pod_names(exporter) == set()
        node.link("web", "app")
        assert wait_for(lambda: pod_names(exporter)) == {"k8s/shop/web/app"}


def test_a_sandbox_gets_no_name_by_id_while_its_images_are_pulled(live):
    node = Node(live)
    node.link("other", "app", container_id="12" * 32, uid="f" * 32)
    node.put_process(f"{POD}/{PAUSE}", "runsc-sandbox", 7)
    # This container's name by id shows that the time to wait for a link is over.
    node.put_process(f"/kubepods/pod{'e' * 32}/{OTHER}", "app", 8)
    with node.exporter(node.procfs) as exporter:
        assert wait_for(lambda: pod_names(exporter), interval=0.5) == {f"k8s/{'e' * 32}/{OTHER[:12]}"}


def test_the_first_pod_finds_a_directory_of_links_that_was_made_after_the_start(live):
    node = Node(live)
    with node.exporter() as exporter:
        node.link("db", "main")
        node.make(f"{POD}/{ID}")
        assert wait_for(lambda: pod_names(exporter), timeout=12) == {"k8s/shop/db/main"}


def test_new_pods_are_named_after_the_directory_of_links_is_made_again(live):
    node = Node(live)
    node.link("old", "app", container_id=OTHER)
    with node.exporter() as exporter:
        live.run(f"rm -r {node.root}/var/log/containers")
        wait_for(lambda: "was removed" in exporter.log)
        node.link("web", "app")
        node.make(f"{POD}/{ID}")
        assert wait_for(lambda: pod_names(exporter)) == {"k8s/shop/web/app"}


@pytest.mark.parametrize("sandbox, command, empty", [
    (f"{POD}/kata_{PAUSE}", "qemu-system-x86", []),
    (f"{POD}/{PAUSE}", "exe", [f"{POD}/{ID}"]),
    (f"{POD}/{PAUSE}", "runsc-sandbox", []),
    (POD, "exe", []),
], ids=["kata", "gvisor with empty containers", "gvisor", "gvisor in the pod's own cgroup"])
def test_a_sandbox_is_named_after_its_pod(live, sandbox, command, empty):
    """Real cgroups, since the empty one must not look like a healthy container."""
    node = Node(live)
    node.link("web", "app")
    with Tree(live) as tree:
        busy, *_ = tree.make_top(sandbox, *empty)
        with occupied(busy, command), Exporter(live, *tree.as_hierarchy(), f"--path.rootfs={node.root}") as exporter:
            wait_for(lambda: exporter.scrape().value(f"{WAIT}_count", cgroup="k8s/shop/web", default=0) > 80)
            assert pod_names(exporter) == {"k8s/shop/web"}
