"""The profile routes. They read the stacks of the tests' own cgroup only."""

import contextlib
import gzip
import re
import signal
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace
from urllib.parse import urljoin

import pytest

from harness.cgroups import Tree
from harness.exporter import Exporter
from harness.priority import favor
from harness.profiles import FRAME_POINTERS, OFFCPU, SWITCHES, Folded, blocks, install_naps, naps, wait_for_profile
from harness.programs import compiled
from harness.prometheus import target_of
from harness.wait import wait_for


@pytest.fixture(scope="module")
def tree(live):
    with Tree(live) as made:
        yield made


def start_exporter(tree, *flags):
    return Exporter(tree.machine, "--collector.stacks", "--stacks.user", f"--filter.cgroup={tree.name}", *flags)


@pytest.fixture(scope="module")
def exporter(tree):
    with start_exporter(tree) as running:
        yield running


@contextlib.contextmanager
def napping(cgroup, command, how="naps"):
    with naps(cgroup.machine, command, how) as program:
        wait_for(lambda: cgroup.machine.read(f"/proc/{program.pid}/comm").startswith("naps"))
        # Long waits for a CPU would leave fewer naps to sample, and of very uneven lengths.
        if not cgroup.machine.is_guest:
            favor(program.pid, -10)
        cgroup.add(program.pid)
        yield program


def pprof(*arguments):
    return subprocess.run(["go", "tool", "pprof", *arguments], check=True, capture_output=True, text=True).stdout


def test_go_s_pprof_reads_the_url_and_agrees_with_the_folded_text(live, exporter, tree, tmp_path, monkeypatch):
    monkeypatch.setenv("PPROF_TMPDIR", str(tmp_path))
    with napping(tree, install_naps(live)), target_of(exporter) as address:
        traces = pprof("-traces", "-unit=us", f"http://{address}{OFFCPU}?seconds=1")
        folded = Folded(exporter, OFFCPU, seconds=1)
    stacks = {}
    for trace in traces.split("-----------+-")[1:-1]:
        value, frames = re.search(r"([\d.]+)us +(.*)", trace, re.S).groups()
        stack = ("naps", *reversed(frames.split()))
        stacks[stack] = stacks.get(stack, 0) + float(value)
        labels = dict(re.findall(r"(\w+):  (\S+)", trace))
        assert (labels["task"], labels["cgroup"]) == ("naps", tree.name) and labels["state"] in ("sleep", "runnable")
    heavy = {stack: value for stack, value in folded.stacks.items() if value > 100_000}
    assert len(heavy) == 2 and {stack: stacks[stack] for stack in heavy} == pytest.approx(heavy, abs=60_000)


def test_an_empty_profile_is_a_valid_one(exporter, tmp_path):
    response = exporter.request(f"{SWITCHES}?seconds=0.01", headers={"Accept-Encoding": "gzip"})
    assert "Content-Encoding" not in response.headers and b"switches" in gzip.decompress(response.body)
    (tmp_path / "empty.pb.gz").write_bytes(response.body)
    assert "switches/count" in pprof("-raw", tmp_path / "empty.pb.gz")


def test_sampling_is_scaled_back_up(live, exporter, tree):
    path = install_naps(live)
    with contextlib.ExitStack() as stack:
        for _ in range(4):
            stack.enter_context(napping(tree, path, "quick"))
        whole = Folded(exporter, OFFCPU, seconds=1.5, min_block=0).total()
        assert Folded(exporter, OFFCPU, seconds=1.5, min_block=0, sample=0.1).total() == pytest.approx(whole, rel=0.15)
        assert Folded(exporter, OFFCPU, seconds=0.3, min_block="200ms").total() == 0 < whole


def test_pid_and_cgroup_choose_the_tasks(live, exporter, tree):
    path, (one, other) = install_naps(live), tree.make_all("one/below", "other")
    live.run(f"cp {path} '{path};2'")
    with napping(one, path) as first, napping(other, f"'{path};2'"), naps(live, path):
        def tasks(**parameters):
            return {stack[0] for stack in Folded(exporter, SWITCHES, seconds=0.2, **parameters).stacks}

        assert tasks() == {"naps", "naps:2"}
        assert tasks(pid=first.pid) == tasks(cgroup=f"{tree.name}/one") == {"naps"}
        assert tasks(cgroup=other.name) == {"naps:2"}


def user_frames(exporter):
    profile = Folded(exporter, OFFCPU, seconds=0.3)
    return {frame for stack in profile.stacks for frame in stack}


def test_frames_are_named_in_a_library_and_in_a_program_that_is_not_pie(live, exporter, tree, tmp_path):
    library = compiled("naps.c", *FRAME_POINTERS, "-DLIBRARY", "-shared", "-fPIC")
    (tmp_path / "libnap.so").write_bytes(library)
    path = install_naps(live, "-DLINKED", "-no-pie", "-Wl,--no-as-needed", f"-L{tmp_path}", "-lnap")
    live.write(path.replace("/naps", "/libnap.so"), library)
    with napping(tree, f"env LD_LIBRARY_PATH=$(dirname {path}) {path}"):
        assert {"main", "long_nap", "short_nap"} <= user_frames(exporter)


def test_frames_are_named_in_another_mount_namespace_and_in_a_replaced_file(live, exporter, tree):
    path, hidden = install_naps(live), live.tmpdir()
    inside = f"mount --make-rprivate / && mount -t tmpfs none {hidden} && cp {path} {hidden} && exec {hidden}/naps"
    with napping(tree, f"unshare -m sh -c '{inside}'"):
        assert "long_nap" in user_frames(exporter)
    with napping(tree, path):
        live.run(f"rm {path} && cp /bin/sh {path}")
        assert "long_nap" in user_frames(exporter)


@pytest.mark.parametrize("kind", ["stripped", "damaged"])
def test_a_file_without_symbols_gives_its_name_and_an_offset(live, exporter, tree, kind):
    path = install_naps(live, *(["-s"] if kind == "stripped" else []))
    if kind == "damaged":
        whole = live.read_bytes(path)
        sections_at = int.from_bytes(whole[0x28:0x30], "little")
        live.write(path, whole[:sections_at] + b"\xff" * (len(whole) - sections_at))
    with napping(tree, path):
        frames = user_frames(exporter)
    assert len([frame for frame in frames if re.fullmatch(r"naps\+0x[0-9a-f]{3,4}", frame)]) >= 3


def test_a_process_that_ends_during_the_profile_is_still_named(live, exporter, tree):
    with napping(tree, install_naps(live)) as program, ThreadPoolExecutor() as pool:
        profile = pool.submit(Folded, exporter, OFFCPU, seconds=2)
        wait_for_profile(exporter)
        live.run(f"sleep 0.5; kill {program.pid}")
        assert program.wait() != 0 and not profile.done()
        assert profile.result().total("long_nap") > 0


def memory(exporter):
    text = exporter.machine.run(f"cat /proc/{exporter.pid}/fdinfo/*", check=False).stdout
    in_kernel = sum(int(size) for size in re.findall(r"memlock:\s+(\d+)\nmap_id", text))
    return in_kernel + exporter.scrape().value("process_resident_memory_bytes")


def test_more_stacks_than_fit_are_lost_in_plain_sight_and_memory_comes_back(live, exporter, tree):
    used = memory(exporter)
    with napping(tree, install_naps(live), "maze"):
        # A slow machine needs longer to visit more stacks than fit.
        for seconds in (25, 50) if live.is_guest else (2.5, 10, 40):
            before, profile = exporter.scrape(), Folded(exporter, SWITCHES, seconds=seconds)
            if profile.total() > 10_000:
                break
    lost = (exporter.scrape() - before).value("sched_exporter_dropped_total", collector="stacks", reason="stack_lost")
    assert profile.stacks["[lost]",] == lost > 0
    assert 8000 <= len(profile.stacks) <= 8193
    # The program visits its 16,384 stacks in turn. If two were merged, the entry would have more visits than laps.
    counts = [value for stack, value in profile.stacks.items() if "do_nanosleep" in stack]
    assert sum(counts) / len(counts) <= profile.total() // 16384 + 1.02
    assert memory(exporter) < used + (1 << 20)


@contextlib.contextmanager
def long_profile(exporter, seconds=60):
    with contextlib.closing(exporter.connection()) as connection:
        connection.request("GET", f"{OFFCPU}?seconds={seconds}")
        wait_for_profile(exporter)
        yield connection


def test_one_profile_at_a_time_and_a_client_that_leaves_ends_it(exporter):
    with long_profile(exporter):
        assert exporter.request(f"{SWITCHES}?seconds=0.01").status == 429
        assert exporter.scrape().value("sched_exporter_collector_success", collector="stacks") == 1
    wait_for(lambda: exporter.request(f"{SWITCHES}?seconds=0.01").status == 200, 10)


def test_a_pause_spoils_a_profile(tree):
    with start_exporter(tree, "--web.enable-lifecycle") as exporter, long_profile(exporter, seconds=1) as connection:
        exporter.request("/-/pause", "POST")
        assert (connection.getresponse().status, exporter.request(OFFCPU).status) == (409, 409)


def test_sigterm_ends_a_profile(tree):
    with start_exporter(tree) as exporter, long_profile(exporter):
        started = time.monotonic()
        exporter.process.signal(signal.SIGTERM)
        assert exporter.process.wait() == 0 and time.monotonic() - started < 30


@pytest.mark.parametrize("query, words", [
    ("seconds=61", "seconds must be"), ("seconds=nan", "seconds must be"), ("seconds=", "seconds must be"),
    ("sample=0", "sample must be"), ("sample=1.5", "sample must be"), ("min_block=5", "such as 250us"),
    ("pid=-1", "pid must be"), ("pid=4194304", "no process"), ("cgroup=/no/such", "no cgroup"),
    ("cgroup=/../..", "no cgroup"), ("format=svg", "pprof or folded"), ("second=1", "unknown parameter 'second'"),
    ("seconds=1&seconds=2", "twice"), ("waker=yes", "1 or 0"),
])
def test_a_bad_parameter_gets_400_and_the_reason(exporter, query, words):
    response = exporter.request(f"{OFFCPU}?{query}")
    assert response.status == 400 and words in response.body.decode()


def test_a_cgroup_outside_the_filter_is_refused_and_one_above_it_is_not(live, exporter, tree):
    with Tree(live) as other:
        response = exporter.request(f"{OFFCPU}?cgroup={other.name}")
    assert response.status == 400 and b"outside --filter.cgroup" in response.body
    for path in ("/", f"{tree.name}/"):
        assert exporter.request(f"{OFFCPU}?seconds=0.01&cgroup={path}").status == 200


@pytest.mark.parametrize("index", ["/debug/pprof/", "/debug/pprof"])
def test_each_link_of_the_index_leads_to_a_profile(exporter, index):
    links = [urljoin(index, link) for link in re.findall(r'href="(.*?)"', exporter.request(index).body.decode())]
    assert len(links) == 3
    assert [exporter.request(f"{link}{'&' if '?' in link else '?'}seconds=0.01").status for link in links] == [200] * 3


def test_a_report_is_a_profile_whose_top_is_the_functions_that_blocked(live, tree, tmp_path):
    command = (f"exec {live.program('sched_exporter')} --collector.stacks --stacks.user --filter.cgroup={tree.name} "
               "--no-collector.softirq")
    with blocks(live, tree, "pipe", "mutex"):
        live.run(f"{command} --report=0.5s --report.format=pprof >{(path := live.tmpdir() + '/profile')}")
        with live.spawn(f"{command} --report=1h --report.format=folded") as report:
            wait_for_profile(SimpleNamespace(machine=live, pid=report.pid))
            live.run("sleep 0.2")
            report.signal(signal.SIGINT)
            assert report.wait() == 0 and ";read_pipe;" in report.stdout
    (tmp_path / "profile").write_bytes(live.read_bytes(path))
    top = re.findall(r"^ *[\d.]+m?s .* (\S+)$", pprof("-top", tmp_path / "profile"), re.M)
    assert "do_nanosleep" in top and all(any(part in name for name in top) for part in ("pipe_read", "futex")), top
    assert "PeriodType: offcpu nanoseconds" in pprof("-raw", tmp_path / "profile")


def test_the_routes_name_their_collector_when_it_is_off(live):
    with Exporter(live) as exporter:
        response = exporter.request(OFFCPU)
    assert response.status == 404 and b"--collector.stacks" in response.body
