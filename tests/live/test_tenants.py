"""Real cgroups, laid out as runtimes and batch systems lay out theirs, compete for a CPU and are told apart."""

import itertools

import pytest

from harness.blame import CAUSE, CULPRIT, kernel_cpu_seconds, named, names, ranked, spin_together
from harness.cgroups import Cgroup, Tree
from harness.exporter import Exporter
from harness.wait import wait_for

OUTER = "0a" * 32
USER = "/user.slice/user-1000.slice/user@1000.service"
ALLOCATION = "5d3f0c7e-9a41-4b6c-8e2d-1f7a6b9c0d3e"
# The cgroup that is to be named, and where its tasks are below that. Each pair differs in {n} or in {id}.
LAYOUTS = {
    "slurm": ("/system.slice/slurmstepd.scope/job_{n}", "/step_0/user/task_0"),
    "slurm by sluid": ("/system.slice/node7_slurmstepd.scope/sEKNKTV3WPV50{n}", "/step_batch/user/task_0"),
    "slurm on v1": ("/slurm/uid_1000/job_{n}", "/step_0"),
    "rootless podman": (USER + "/user.slice/libpod-{id}.scope", "/container"),
    "rootless docker": (USER + "/user.slice/docker-{id}.scope", ""),
    "in a unit": ("/system.slice/runner.service/libpod-payload-{id}", ""),
    "in a container": (f"/system.slice/docker-{OUTER}.scope/docker/{{id}}", ""),
    "units of one incus guest": ("/lxc.payload.web/system.slice/app{n}.service", "/workers"),
    "proxmox containers": ("/lxc/10{n}", "/ns"),
    "proxmox machines": ("/qemu.slice/10{n}.scope", ""),
    "libvirt": ("/machine.slice/machine-qemu\\x2d{n}\\x2dvm.scope", "/libvirt/vcpu0"),
    "units of a libvirt container": ("/machine.slice/machine-lxc\\x2d7\\x2dweb.scope/libvirt/app{n}.service", ""),
    "libvirt without systemd": ("/machine/qemu-{n}-vm.libvirt-qemu", "/vcpu0"),
    "nomad": (f"/nomad.slice/share.slice/{ALLOCATION}.task{{n}}.scope", ""),
    "nomad on v1": (f"/nomad/share/{ALLOCATION}.task{{n}}", ""),
    "forty levels down": ("/system.slice/deep{n}.service", "/d" * 40),
    "by --cgroup.name": ("/system.slice/ci.service/builds/build-{n}", "/step.scope"),
}


def pair_of(layout):
    return [LAYOUTS[layout][0].format(n=n, id=f"{n}b" * 32) for n in (1, 2)]


@pytest.fixture(scope="module")
def contest(live):
    """The last scrape, after each pair has had its turn, and each cgroup's time on a CPU by the kernel."""
    with Tree(live) as tree:
        places = {layout: tree.make_top(*(name + below for name in pair_of(layout)))
                  for layout, (_, below) in LAYOUTS.items()}
        with Exporter(live, *tree.as_hierarchy(), "--cgroup.name=ci.service/builds/*") as exporter:
            for pair in places.values():
                spin_together(*pair, seconds=0.25)
            for name in pair_of(list(LAYOUTS)[-1]):
                scrape = ranked(exporter, Cgroup(live, tree.folder, name))
        yield scrape, {layout: [one.cpu_seconds() for one in pair] for layout, pair in places.items()}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_one_tenant_is_the_other_s_neighbor(live, contest, layout):
    scrape, used = contest
    for (victim, _), (culprit, seconds) in itertools.permutations(zip(pair_of(layout), used[layout])):
        assert kernel_cpu_seconds(live, scrape, culprit) == pytest.approx(seconds, rel=0.1, abs=0.02)
        assert scrape.value(CULPRIT, cgroup=victim, culprit=culprit) > 0.3 * seconds
        assert scrape.value(CAUSE, cgroup=victim, cause="self") < 0.005
        assert not [name for name in names(scrape) if name.startswith(f"{victim}/")]


def test_merged_cgroups_share_the_glob_as_their_name(live):
    glob = "/system.slice/run-*.scope"
    with Tree(live) as tree:
        [victim] = tree.make_top("/system.slice/api.service")
        with Exporter(live, *tree.as_hierarchy(), f"--cgroup.merge={glob}") as exporter:
            used = 0
            for number in range(2):
                before = exporter.scrape().value("sched_exporter_map_entries", map="cgroups")
                [job] = tree.make_top(f"/system.slice/run-r{number}.scope")
                wait_for(lambda: exporter.scrape().value("sched_exporter_map_entries", map="cgroups") > before)
                spin_together(victim, job)
                used += job.cpu_seconds()
            scrape = ranked(exporter, victim)
    assert {name for name in names(scrape) if "run-" in name} == {glob}
    assert kernel_cpu_seconds(live, scrape, glob) == pytest.approx(used, rel=0.1)
    assert scrape.value(CULPRIT, cgroup=victim.name, culprit=glob) > 0.5 * used


def commands(exporter, cgroup):
    return [one.labels["command"] for one in exporter.scrape().series("sched_cgroup_info", cgroup=cgroup.name)]


def test_a_cgroup_that_was_empty_gets_the_command_that_comes_later(live):
    with Tree(live) as tree, Exporter(live, *tree.as_hierarchy()) as exporter:
        job, later = tree.make_top("/job.service", "/later.service")
        named(exporter, job)
        named(exporter, later)  # by now the first has been found empty
        with job.workload("sleep", comm="second", count=1000, seconds=0.01) as second:
            second.start()
            wait_for(lambda: commands(exporter, job) == ["second"], 5, "the new command")


def test_the_command_follows_a_launcher_s_exec(live):
    folder = live.tmpdir()
    live.run(f"cp /bin/sh {folder}/systemd-run && cp /bin/sh {folder}/zstd")
    with Tree(live) as tree, Exporter(live, *tree.as_hierarchy()) as exporter:
        [job] = tree.make_top("/system.slice/run-r4f2.scope")
        with live.spawn(f"echo $$ >{job.folder}/cgroup.procs; "
                        f"exec {folder}/systemd-run -c 'read x; exec {folder}/zstd -c \"read x\"'") as process:
            wait_for(lambda: commands(exporter, job) == ["systemd-run"], what="the launcher")
            process.send()
            wait_for(lambda: commands(exporter, job) == ["zstd"], what="the job's own command")
