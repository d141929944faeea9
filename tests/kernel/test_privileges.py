"""What the exporter starts with, and what it keeps."""

import re
import signal

import pytest

from harness.blame import DEEP, named, names
from harness.cgroups import Tree
from harness.exporter import Exporter
from harness.procfs import privileges
from harness.wait import wait_for
from harness.workload import measure
from live.startup import check_refusal, run_exporter

CAP_DAC_READ_SEARCH, CAP_SYS_PTRACE, CAP_BPF, CAP_CHECKPOINT_RESTORE = (1 << bit for bit in (2, 19, 39, 40))
UID, ID = "0f1e2d3c-1111-2222-3333-444455556666", "ab" * 32


def setpriv(machine):
    """As nobody, with the two capabilities. Linux 5.10 also counts maps as locked memory."""
    path = machine.program("setpriv")
    added = "+bpf,+perfmon" + (",+sys_resource" if machine.name == "5.10" else "")
    return f"{path} --reuid=65534 --regid=65534 --clear-groups --inh-caps={added} --ambient-caps={added}"


def kept_for_the_kernel(machine):
    return CAP_BPF if machine.name == "5.10" else 0


@pytest.mark.slow_on("6.1", "6.12")
def test_root_becomes_nobody_and_still_names_a_pod_from_a_private_folder(machine):
    root = machine.tmpdir()
    machine.run(f"mkdir -p {root}/var/log/containers && chmod 700 {root}/var/log/containers {root}/var/log")
    with Tree(machine) as tree, Exporter(machine, DEEP, f"--path.rootfs={root}") as exporter:
        kept = kept_for_the_kernel(machine)
        assert privileges(exporter.machine, exporter.pid) == dict(
            Uid="\t".join(["65534"] * 4), Gid="\t".join(["65534"] * 4), Groups="", NoNewPrivs="1",
            CapInh=0, CapPrm=kept, CapEff=kept, CapBnd=0, CapAmb=0)
        assert ('kept="CAP_BPF for this kernel"' if kept else "kept=none") in exporter.log
        machine.run(f"ln -s /var/log/pods/shop_api_{UID}/app/0.log {root}/var/log/containers/api_shop_app-{ID}.log")
        tree.make(f"kubepods/pod{UID}/{ID}").run_briefly()
        wait_for(lambda: "k8s/shop/api/app" in names(exporter.scrape()), interval=0.2)
        assert exporter.scrape().value("sched_exporter_dropped_total", reason="task_scan_failed") == 0


@pytest.mark.slow_on("6.1", "6.12")
def test_two_capabilities_are_enough(machine):
    with Tree(machine) as tree, Exporter(machine, DEEP, wrapper=setpriv(machine)) as exporter:
        status = privileges(exporter.machine, exporter.pid)
        assert (status["CapPrm"], status["CapAmb"], status["NoNewPrivs"]) == (kept_for_the_kernel(machine), 0, "1")
        [cgroup] = named(exporter, tree.make("new"))
        growth, _ = measure(exporter, "sleep", cgroup=cgroup.folder, count=20, seconds=0.004)
    assert growth.value("sched_cgroup_runqueue_wait_seconds_count", cgroup=cgroup.name) >= 18
    assert {one.value for one in growth.series("sched_exporter_collector_success")} == {1}


def test_a_private_folder_of_links_needs_one_more(live):
    root, wrapper = live.tmpdir(), setpriv(live)
    live.run(f"mkdir -p {root}/var/log/containers && chmod 700 {root}/var/log/containers")
    assert "CAP_DAC_READ_SEARCH" in run_exporter(live, "--check", f"--path.rootfs={root}", wrapper=wrapper).stderr
    wrapper = wrapper.replace("+bpf", "+bpf,+dac_read_search")
    with Tree(live) as tree, Exporter(live, DEEP, f"--path.rootfs={root}", wrapper=wrapper) as exporter:
        assert privileges(exporter.machine, exporter.pid)["CapPrm"] == 0
        live.run(f"ln -s /nowhere {root}/var/log/containers/api_shop_app-{ID}.log")
        tree.make(f"kubepods/pod{UID}/{ID}").run_briefly()
        wait_for(lambda: "k8s/shop/api/app" in names(exporter.scrape()), interval=0.2)


def test_check_says_what_a_flag_needs(live):
    result = run_exporter(live, "--check", "--bpf.stats", wrapper=setpriv(live))
    assert result.status == 1 and "lacks flag --bpf.stats: needs CAP_SYS_ADMIN" in result.stdout


def test_check_names_the_flag_that_was_given_once(live):
    lines = run_exporter(live, "--check", "--count=vfs_read", "--count=vfs_write", wrapper=setpriv(live)).stdout
    assert lines.count("flag --count: needs CAP_SYS_ADMIN") == 1 and "flag --function" not in lines


def test_user_stacks_keep_the_reading_of_processes(live):
    with Exporter(live, "--collector.stacks", "--stacks.user", "--stacks.min-block=1h", "--user=4242") as exporter:
        status = privileges(exporter.machine, exporter.pid)
    assert status["Uid"].split()[0] == "4242"
    assert status["CapPrm"] == CAP_DAC_READ_SEARCH | CAP_SYS_PTRACE | CAP_CHECKPOINT_RESTORE
    assert "CAP_SYS_PTRACE for --stacks.user" in exporter.log


def test_an_unknown_user_is_refused(live):
    check_refusal(run_exporter(live, "--user=no-such-user"), 2, "no user 'no-such-user'", "or a number")


def test_two_run_side_by_side_and_kill_9_leaves_nothing(live):
    def ids(kind):
        text = live.run(f"cat /proc/{doomed.pid}/fdinfo/*", check=False).stdout
        return set(re.findall(rf"^{kind}_id:\s+(\d+)", text, re.M))

    def in_kernel(kind):
        return set(re.findall(r"^(\d+):", live.run(f"{live.program('bpftool')} {kind} show", check=False).stdout, re.M))

    with Tree(live) as tree, Exporter(live, f"--filter.cgroup={tree.name}") as survivor:
        doomed = Exporter(live, f"--filter.cgroup={tree.name}", "--count=sched/sched_switch").__enter__()
        try:
            held = {kind: ids(kind) for kind in ("prog", "map", "link")}
            for kind in held:
                assert set() < held[kind] <= in_kernel(kind)
            befores = [one.scrape() for one in (survivor, doomed)]
            measure(survivor, "block", state="stopped", count=10, seconds=0.001, cgroup=tree.folder)
            counts = [(one.scrape() - before).value("sched_offcpu_seconds_count", state="stopped")
                      for one, before in zip((survivor, doomed), befores)]
            assert counts[0] == counts[1] == pytest.approx(10, abs=2)
        finally:
            doomed.process.signal(signal.SIGKILL)
            doomed.process.wait()
        wait_for(lambda: not any(held[kind] & in_kernel(kind) for kind in held))
        assert survivor.request("/metrics").status == 200
