"""Starts that fail, kernels that lack something, and stopping."""

import os
import re
import signal

import pytest

from harness.exporter import Exporter, wait_for
from live.startup import LOOPBACK, check_refusal, logfmt_records, run_exporter, with_mount, without_kernel_name

AS_NOBODY = "setpriv --reuid=65534 --regid=65534 --clear-groups"


@pytest.fixture(scope="module")
def no_tracepoint(live):
    return without_kernel_name(live, "btf_trace_softirq_entry")


@pytest.fixture(scope="module")
def no_field(live):
    """The verifier rejects the sched collector's programs without this field."""
    return without_kernel_name(live, "on_rq")


def successes(scrape):
    return {series.labels["collector"]: series.value for series in scrape.series("sched_exporter_collector_success")}


def test_no_privileges(host):
    # The build may be in a folder that only its owner can enter.
    copy = f"{host.tmpdir()}/sched_exporter"
    host.run(f"install -m 755 '{host.program('sched_exporter')}' {copy}")
    result = host.run(f"{AS_NOBODY if os.geteuid() == 0 else ''} {copy} {LOOPBACK}", check=False)
    check_refusal(result, 1, "no privileges", "run as root, or with CAP_BPF and CAP_PERFMON")


def test_root_of_a_user_namespace(live):
    check_refusal(run_exporter(live, wrapper="unshare -r"), 1, "user namespace", "host's root")


def test_no_btf(live):
    result = run_exporter(live, wrapper=with_mount("-t tmpfs none /sys/kernel/btf"))
    check_refusal(result, 1, "no BTF", "CONFIG_DEBUG_INFO_BTF")


def test_a_port_in_use(live):
    with Exporter(live) as first:
        address = f"127.0.0.1:{first.port}"
        result = run_exporter(live, f"--web.listen-address={address}")
        check_refusal(result, 1, f"{address}: Address already in use", "--web.listen-address")
        assert first.request("/-/ready").status == 200


@pytest.mark.parametrize("flags, cause, fix", [
    (["--web.listen-adress=127.0.0.1:0"], "unknown flag --web.listen-adress", "did you mean --web.listen-address?"),
    (["--no-collector.softriq"], "unknown flag", "did you mean --no-collector.softirq?"),
    (["-log.level=debug"], "unknown flag", "did you mean --log.level?"),
    (["--xyzzy-plugh"], "unknown flag --xyzzy-plugh", "--help"),
    (["--two\nlines"], "unknown flag", "--help"),
    (["stray"], "unexpected argument 'stray'", "--help"),
    (["--log.level=loud"], "'loud' for --log.level", "debug|info|warn|error"),
    (["--log.format"], "--log.format needs a value", "logfmt|json"),
    (["--web.listen-address=127.0.0.1"], "'127.0.0.1'", "HOST:PORT"),
    (["--web.listen-address=127.0.0.1:65536"], "65536", "HOST:PORT"),
    (["--web.telemetry-path=metrics"], "--web.telemetry-path", "/metrics"),
    (["--web.telemetry-path=/-/ready"], "reserved", "choose another"),
    (["--path.procfs=/no/such/folder"], "--path.procfs", "a directory that exists"),
    (["--collector.sched", "--no-collector.sched"], "both on and off", "keep one"),
], ids=lambda value: " ".join(value) if isinstance(value, list) else "")
def test_a_bad_command_line(host, flags, cause, fix):
    check_refusal(run_exporter(host, *flags), 2, cause, fix)


def test_no_collector_at_all(live):
    check_refusal(run_exporter(live, "--collector.disable-defaults"), 1, "no collector", "--collector.sched")


def test_a_missing_tracepoint_takes_down_its_collector_alone(live, no_tracepoint):
    with Exporter(live, wrapper=no_tracepoint) as exporter:
        first = exporter.scrape()
        wait_for(lambda: (exporter.scrape() - first).value("sched_context_switches_total") > 0, what="a switch")
        assert exporter.request("/-/ready").status == 200
    assert successes(first).items() >= {"sched": 1, "softirq": 0}.items()
    assert "sched_softirqs_total" not in first.names()
    [warning] = [record for record in logfmt_records(exporter.log) if record["level"] != "info"]
    assert warning["collector"] == "softirq"
    assert "no softirq_entry tracepoint" in warning["err"]


@pytest.mark.parametrize("flag", ["--collector.softirq", "--no-collector.sched"], ids=["by name", "the only one"])
def test_a_missing_tracepoint_fails_the_start_if_its_collector_is_needed(live, no_tracepoint, flag):
    check_refusal(run_exporter(live, flag, wrapper=no_tracepoint), 1, "no softirq_entry tracepoint", "use one")


def test_check_names_the_missing_tracepoint(live, no_tracepoint):
    result = run_exporter(live, "--check", wrapper=no_tracepoint)
    assert (result.status, result.stderr) == (1, "")
    assert re.search(r"^ok +collector sched$", result.stdout, re.MULTILINE)
    assert re.search(r"^FAIL +collector softirq: .*softirq_entry", result.stdout, re.MULTILINE)


def test_check_names_missing_btf(live):
    result = run_exporter(live, "--check", wrapper=with_mount("-t tmpfs none /sys/kernel/btf"))
    assert result.status == 1
    assert re.match(r"FAIL .*no BTF.*CONFIG_DEBUG_INFO_BTF", result.stdout)


def test_a_renamed_field_takes_down_its_collector_alone(live, no_field):
    with Exporter(live, wrapper=no_field) as exporter:
        assert successes(exporter.scrape()).items() >= {"sched": 0, "softirq": 1}.items()
    assert [record["collector"] for record in logfmt_records(exporter.log) if record["level"] != "info"] == ["sched"]


def test_the_verifier_is_quoted_only_at_debug_level(live, no_field):
    quiet = run_exporter(live, "--collector.sched", wrapper=no_field)
    check_refusal(quiet, 1, "collector sched: cannot load", "--log.level=debug")

    verbose = run_exporter(live, "--collector.sched", "--log.level=debug", wrapper=no_field)
    *details, verdict = logfmt_records(verbose.stderr)
    assert (verbose.status, verdict["level"]) == (1, "error")
    assert {record["level"] for record in details} == {"debug"}
    assert any("BEGIN PROG LOAD LOG" in record["msg"] for record in details)
    assert any("on_rq" in record["msg"] for record in details)


def bpf_objects_held_by(machine, pid):
    descriptors = machine.run(f"cat /proc/{pid}/fdinfo/*").stdout
    return set(re.findall(r"^(prog|map|link)_id:\s+(\d+)$", descriptors, re.MULTILINE))


def still_in_kernel(machine, objects):
    """Asks for these objects alone: those of other programs come and go."""
    script = "".join(f"{machine.program('bpftool')} {kind} show id {number} >/dev/null 2>&1 && echo {kind} {number}\n"
                     for kind, number in objects)
    return {tuple(line.split()) for line in machine.run(script + "true").stdout.splitlines()}


@pytest.mark.parametrize("stop", [signal.SIGTERM, signal.SIGINT], ids=lambda number: number.name)
def test_a_signal_stops_it_and_leaves_nothing_in_the_kernel(live, stop):
    with Exporter(live) as exporter, live.connect(exporter.port) as unfinished:
        objects = bpf_objects_held_by(live, exporter.pid)
        assert {kind for kind, _ in objects} == {"prog", "map", "link"}
        assert still_in_kernel(live, objects) == objects
        unfinished.sendall(b"GET /metrics HTTP/1.1\r\n")
        exporter.process.signal(stop)
        assert exporter.process.wait() == 0
    # The kernel frees them after a grace period.
    wait_for(lambda: not still_in_kernel(live, objects), what="the probes to leave the kernel")


def test_a_restart_gets_the_same_port_at_once(live):
    # The side that closes first keeps the port in TIME_WAIT.
    with Exporter(live) as first, live.connect(first.port) as connection:
        connection.sendall(b"GET /-/ready HTTP/1.0\r\n\r\n")
        assert connection.makefile("rb").read().endswith(b"ready\n")
    address = f"--web.listen-address=127.0.0.1:{first.port}"
    with live.spawn(f"exec '{live.program('sched_exporter')}' {address}") as second:
        wait_for(lambda: "msg=listening" in second.stderr or second.status is not None, what="the second start")
        assert second.stop() == 0, second.stderr
