"""Names, from trees of plain folders laid out as systemd, the container runtimes and kubelet lay out theirs."""

import json

import pytest

from harness.blame import CULPRIT, DEEP, WAIT, names
from harness.cgroups import Tree
from harness.exporter import Exporter
from harness.wait import wait_for
from live.node import ID, MARKERS, PAUSE, POD, SLICED, UID, Node
from live.startup import check_refusal, run_exporter


@pytest.mark.parametrize("mode", MARKERS)
def test_services_users_and_containers_are_cut_at_their_own_level(live, mode):
    cuts = {
        "/system.slice/nginx.service": "/workers/a",
        "/system.slice/system-getty.slice/getty@tty1.service": "",
        "/user.slice/user-1000.slice": "/user@1000.service/app.slice/editor.service",
        "/init.scope": "",
        "/batch/jobs": "/1/2",
    }
    containers = {
        f"/system.slice/docker-{ID}.scope": "/init.scope",
        f"/docker/{ID}": "/inner",
        f"/machine.slice/libpod-{ID}.scope": "/container",
        f"/machine.slice/machine-libpod_pod_{PAUSE}.slice/libpod-{ID}.scope": "",
        f"/libpod_parent/libpod-{ID}": "",
        f"/some/deep/namespace/{ID}": "",
    }
    node = Node(live, mode)
    node.make(*(path + below for path, below in (cuts | containers).items()),
              f"/machine.slice/libpod-conmon-{ID}.scope")
    info = node.info()
    assert {*cuts, *containers, "/", "kernel", "other"} <= set(info)
    assert not [name for name in info for cut in (cuts | containers) if name.startswith(cut + "/")]
    assert {name for name, labels in info.items() if labels["container_id"] == ID} == set(containers)
    assert info["/system.slice/nginx.service"] == dict(
        cgroup="/system.slice/nginx.service", path="/system.slice/nginx.service", unit="nginx.service",
        namespace="", pod="", container="", pod_uid="", container_id="", qos="", command="", alias="")


BURSTABLE = f"/kubepods.slice/kubepods-burstable.slice/kubepods-burstable-pod{SLICED}.slice"


@pytest.mark.parametrize("pattern, qos", [
    (f"{BURSTABLE}/cri-containerd-{{}}.scope", "burstable"),
    (f"{BURSTABLE}/docker-{{}}.scope", "burstable"),
    (f"/kubepods.slice/kubepods-pod{SLICED}.slice/crio-{{}}.scope", "guaranteed"),
    (f"/kubepods/besteffort/pod{UID}/{{}}", "besteffort"),
    (f"{POD}/crio-{{}}", "guaranteed"),
    (f"/kubelet.slice/kubelet-kubepods.slice/kubelet-kubepods-pod{SLICED}.slice/cri-containerd-{{}}.scope",
     "guaranteed"),
    (f"/system.slice/containerd.service/kubepods-burstable-pod{SLICED}.slice:cri-containerd:{{}}", "burstable"),
])
def test_a_pod_s_containers_get_kubelet_s_names_and_its_pause_none(live, pattern, qos):
    node = Node(live)
    node.make(pattern.format(ID), pattern.format(PAUSE), pattern.format(f"conmon-{ID}"))
    node.link("web-7d-x2", "side-car")
    for level, name, container in (("container", "k8s/shop/web-7d-x2/side-car", "side-car"),
                                   ("pod", "k8s/shop/web-7d-x2", "")):
        [labels] = [labels for labels in node.info(f"--cgroup.level={level}").values() if labels["pod_uid"]]
        assert [labels[key] for key in ("cgroup", "namespace", "pod", "container", "pod_uid", "qos")] == [
            name, "shop", "web-7d-x2", container, UID, qos]


def test_a_link_whose_name_was_cut_still_names_its_container(live):
    node = Node(live)
    node.make(f"{POD}/{ID}", f"{POD}/{PAUSE}")
    node.link("p" * 230, "app")
    assert [labels["container_id"] for labels in node.info().values() if labels["pod"] == "p" * 230] == [ID]


@pytest.mark.parametrize("containers, named", [(["a"], ["a"]), (["a", "b"], [])], ids=["alone", "one of two"])
@pytest.mark.parametrize("ids", [[ID], [PAUSE, ID]], ids=["no pause", "unseen pause"])
def test_a_link_that_lost_its_whole_id_is_used_only_if_it_is_the_pod_s_only_one(live, containers, named, ids):
    node = Node(live)
    node.make(*(f"{POD}/{one}" for one in ids))
    for container in containers:
        node.link("p" * 244, container)
    assert [labels["container"] for labels in node.info().values() if labels["pod"]] == named


def test_a_service_that_comes_back_keeps_its_name_for_good(live):
    def n_cgroups():
        return exporter.scrape().value("sched_exporter_map_entries", map="cgroups")

    node = Node(live)
    node.make("/back.service", "/gone.service")
    with node.exporter("--cgroup.keep=3s") as exporter:
        before = n_cgroups()
        live.run(f"cd {node.hierarchy} && rmdir back.service gone.service")
        wait_for(lambda: n_cgroups() == before - 2, what="the removals to be seen")
        node.make("/back.service")
        later = wait_for(lambda: "/gone.service" not in (now := names(exporter.scrape())) and now, interval=0.2)
    assert "/back.service" in later


def test_ids_stand_in_where_there_are_no_links(live):
    node = Node(live)
    node.make(f"{POD}/{ID}")
    node.put_process(f"{POD}/{PAUSE}", "pause", 7)
    assert {name for name in node.info(node.procfs) if "k8s" in name} == {f"k8s/{UID}/{ID[:12]}"}


def test_a_link_that_comes_late_makes_no_series_by_ids(live):
    node, seen = Node(live), set()
    node.link("other", "app", container_id="ef" * 32)
    with node.exporter() as exporter:
        node.make(f"{POD}/{ID}", "/marker")
        wait_for(lambda: seen.update(names(exporter.scrape())) or "/marker" in seen)
        node.link("web", "app")
        wait_for(lambda: seen.update(names(exporter.scrape())) or "k8s/shop/web/app" in seen)
    assert {name for name in seen if "k8s" in name} == {"k8s/shop/web/app"}


def test_a_restarted_container_keeps_its_name_and_shows_its_new_id(live):
    def ids():
        info = exporter.scrape().series("sched_cgroup_info", cgroup="k8s/shop/web/app")
        return [one.labels["container_id"] for one in info]

    node, new_id = Node(live), "ef" * 32
    # Real cgroups, since a newer directory need not have a higher inode number.
    with Tree(live) as tree:
        first = tree.make(f"{POD}/{ID}")
        node.link("web", "app")
        with Exporter(live, DEEP, f"--path.rootfs={node.root}") as exporter:
            first.run_briefly()
            assert ids() == [ID]
            node.link("web", "app", container_id=new_id)
            tree.make(f"{POD}/{new_id}")
            wait_for(lambda: ids() == [new_id], what="the new id", interval=0.1)


def test_odd_names_stay_valid_and_distinct(live):
    node = Node(live)
    live.run(f"cd {node.hierarchy} && mkdir 'a\"b' 'a\\x2db' a-b 'c\\xe6' \"$(printf 'c\\346')\" "
             "\"$(printf 'c\\347')\" \"$(printf 'd\\ne')\"")
    assert set(node.info()) == {"/", "kernel", "other", '/a"b', "/a\\x2db", "/a-b", "/c\\xe6", "/c\ufffde6",
                                "/c\ufffde7", "/d\ufffd0ae"}


def test_the_cgroup_flags(live):
    node = Node(live)
    node.make("/a/b/c/d")
    assert "/a/b/c" in (deeper := node.info("--cgroup.depth=3")) and "/a/b/c/d" not in deeper
    assert set(node.info("--cgroup.max=2")) == {"/", "/a", "kernel", "other"}
    for flag, powers in (("coarse", range(-13, 0, 3)), ("fine", range(-20, 6))):
        with node.exporter(f"--cgroup.buckets={flag}") as exporter:
            assert list(exporter.scrape().buckets(WAIT))[:-1] == [2.0**power for power in powers]
    with node.exporter("--cgroup.max=0") as exporter:
        assert not [name for name in exporter.scrape().names() if name.startswith("sched_cgroup")]
        assert set(json.loads(exporter.request("/stalls").body)) == {"ongoing", "recent"}


def test_the_longest_glob_applies_and_names_all_below_it(live):
    node = Node(live)
    node.make(f"/a/b/c/job-1/x.service/docker-{ID}.scope", "/a/b/c/job-2", "/a/b/c/job-keep", "/job-3")
    info = node.info("--cgroup.merge=c/job-*", "--cgroup.name=/a/b/c/job-keep")
    assert {name for name in info if "job" in name} == {"c/job-*", "/a/b/c/job-keep", "/job-3"}


def test_the_globs_can_be_repeated(live):
    node = Node(live)
    node.make(*(f"/a/b/c/{kind}-1" for kind in "wxyz"))
    info = node.info("--cgroup.merge=w-*", "--cgroup.name=y-*", "--cgroup.merge=x-*", "--cgroup.name=z-*")
    assert {name for name in info if "-" in name} == {"w-*", "x-*", "/a/b/c/y-1", "/a/b/c/z-1"}


@pytest.mark.parametrize("flag, chosen", [("auto", "v2"), ("v2", "v2"), ("v1", "v1")])
def test_the_flag_chooses_between_a_hybrid_host_s_trees(live, flag, chosen):
    node = Node(live, "hybrid")
    node.make("/in-v2.service")
    v1 = f"{node.root}/sys/fs/cgroup/cpu"
    live.run(f"mkdir -p {v1}/in-v1.service && touch {v1}/cpu.shares {v1}/release_agent")
    assert [name for name in node.info(f"--cgroup.hierarchy={flag}") if "in-" in name] == [f"/in-{chosen}.service"]


@pytest.mark.parametrize("mode, flag, missing", [("v2", "v1", "no v1 cpu controller"), ("v1", "v2", "no cgroup2")])
def test_a_hierarchy_that_is_not_there_is_refused(live, mode, flag, missing):
    node = Node(live, mode)
    result = run_exporter(live, f"--path.sysfs={node.root}/sys", f"--cgroup.hierarchy={flag}")
    check_refusal(result, 1, missing, "leave the flag out")


@pytest.mark.parametrize("cpus, mib", [(2, 8), (256, 40)])
def test_kernel_memory(live, cpus, mib):
    with Node(live, cpus=cpus).exporter() as exporter:
        assert 1 << 22 < exporter.kernel_bytes() <= mib << 20


def test_the_series_budget_holds_with_every_culprit_place_taken(live):
    node = Node(live, cpus=192)
    node.make(*(f"/s{i}.service" for i in range(279)))
    with node.exporter() as exporter:
        scrape = exporter.scrape()
    assert scrape.value("sched_exporter_map_entries", map="cgroup_names") == 280
    assert len(scrape.series("sched_cpu_runqueue_wait_seconds_total")) == 192
    series = sum(not line.startswith("#") for line in scrape.text.splitlines())
    named = len(scrape.series(CULPRIT)) - len(scrape.series(CULPRIT, culprit="rest"))
    findings, realtime_waits, oldest_waits = 20, 16, 16
    culprits = scrape.value("sched_exporter_map_capacity", map="culprits")
    assert series - named + culprits + findings + realtime_waits + oldest_waits <= 8500
