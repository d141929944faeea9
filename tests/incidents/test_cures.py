"""Each incident gets the right finding, the alerts agree, and the advised cure at least halves the victim's delay."""

import json
import re

import pytest

from incidents.clinic import LIGHT, TICKER, WINDOW_SECONDS, check_cured, cure, first_finding
from incidents.stage import by_default_on, only_on, settings, slow_case
from rules.cases import FAST_BURN, NEIGHBOR, REALTIME, SLOW_BURN, STARVED, THROTTLED

pytestmark = by_default_on("6.1")
slow = by_default_on()
# CFS, the first EEVDF of a stable release, and today's differ in which weight decides.
on_each_scheduler = only_on("6.1", "6.12", "newest")

BUSY = {"busy": 0.002}


def check_calm(clinic, node, busy):
    """`busy` are the names that must have had work, or else the scene would be calm for want of a load."""
    clinic.start(node)
    summary = clinic.observe()
    assert (summary["level"], summary["findings"]) == ("ok", []), json.dumps(summary["findings"], indent=1)
    assert set(busy) <= {one["cgroup"] for one in summary["cgroups"] if one["oncpu_seconds"] > 0.02}
    # An alert needs one more evaluation after its window has filled.
    clinic.prometheus.wait_for_more_scrapes(1)
    # On a busy host, emulated CPUs do wake too slowly for the latency objective. The summary must then say so.
    assert {one.alert for one in clinic.claims(["firing"])} <= {FAST_BURN, SLOW_BURN}
    clinic.check_no_alert_disagrees()
    return summary


@on_each_scheduler
def test_a_calm_node_has_no_finding(clinic, node):
    node.service("/system.slice/calm.service", **LIGHT)
    check_calm(clinic, node, ["/system.slice/calm.service"])


@on_each_scheduler
def test_a_compile_with_one_job_for_each_cpu_is_no_incident(clinic, node):
    for cpu in 0, 1:
        node.load("/system.slice/make.service", f"cc{cpu}", cpu=cpu)
    node.service("/system.slice/cron.service", pause=0.25, busy=0.0003)
    check_calm(clinic, node, ["/system.slice/make.service"])


@on_each_scheduler
def test_a_backup_at_nice_19_is_no_incident(clinic, flat_node):
    """Without the cpu controller, as a nice value counts only then. The backup waits most of the time."""
    flat_node.service("/system.slice/web.service", pause=0.004, busy=0.012)
    flat_node.load("/system.slice/nightly.service", "zstd", nice=19)
    check_calm(clinic, flat_node, ["/system.slice/web.service", "/system.slice/nightly.service"])


@only_on("6.1")
@slow
@pytest.mark.parametrize("kind", ["cpu.idle", "besteffort"])
def test_tickers_that_asked_to_go_last_are_no_incident(clinic, node, kind):
    web = "/system.slice/busy.service"
    if kind == "besteffort":
        pod = node.pod("spare", "besteffort", 0)
        name, path = pod.metric_name, pod.container.name
        node.cgroup("/kubepods.slice").set("cpu.weight", 1)
    else:
        name = path = "/background.slice/spare.service"
        node.cgroup("/background.slice").set("cpu.idle", 1)
    node.service(web, pause=0.006, busy=0.014)
    node.service(path, "tickers", count=12, pause=0.012)
    summary = check_calm(clinic, node, [web, name])
    # The latency objective counts the other wakeups, so these cannot be why it pages.
    [row] = (one for one in summary["cgroups"] if one["cgroup"] == name)
    [low] = (one for one in summary["waits"] if one["name"] == "low_priority")
    assert row["wait_seconds"] == 0 and low["seconds"] >= 0.9 * row["causes"]["low_priority"] > 1


@on_each_scheduler
@pytest.mark.parametrize("load", [TICKER, slow_case({"pause": 0.01, "busy": 0.04})], ids=["short", "long"])
def test_a_ticker_comes_before_the_hog_that_waits_for_itself(clinic, node, load):
    """The name has the backslash that systemd writes for a dash, which must survive the shell."""
    api, hog = r"/system.slice/my\x2dapi.service", "/system.slice/build.service"
    node.load(hog, "cc1plus", count=8)
    victim = node.service(api, **load)
    summary, before = clinic.diagnose(node, victim)
    finding = first_finding(summary, api, "neighbor", "raise_weight", [api], [hog], ["build.service", "cc1plus"])
    clinic.check_alert_agrees(NEIGHBOR, finding)
    clinic.check_not_a_victim(hog)
    cure(node, finding, victim, before)


@on_each_scheduler
def test_two_slices_need_the_weights_on_the_whole_path(clinic, node):
    """The backup spends the share of the victim's slice, and the build then runs."""
    db, backup, build = "/app.slice/db.service", "/app.slice/backup.service", "/system.slice/build.service"
    node.load(build, "cc1plus")
    node.load(backup, "zstd")
    victim = node.service(db, **LIGHT)
    summary, before = clinic.diagnose(node, victim)
    finding = first_finding(summary, db, "neighbor", "raise_weight", ["/app.slice", db], [build, backup],
                            ["db.service", "build.service", "backup.service"])
    clinic.check_alert_agrees(NEIGHBOR, finding)
    cure(node, finding, victim, before)


CONTAINER = f"/system.slice/docker-{'5e' * 32}.scope"


@on_each_scheduler
@pytest.mark.parametrize("path, hog, levels", [
    slow_case("/prod/eu/shop/db", "/batch/jobs/etl", ["/prod", "/prod/eu", "/prod/eu/shop", "/prod/eu/shop/db"]),
    slow_case("/prod/eu/it's a $(shop)/db", "/prod/eu/batch/etl",
              ["/prod/eu/it's a $(shop)", "/prod/eu/it's a $(shop)/db"]),
    slow_case(CONTAINER, "/system.slice/build.service", [CONTAINER]),
], ids=["apart", "cousins", "docker"])
def test_weights_go_up_to_where_the_paths_part(clinic, node, path, hog, levels):
    node.load(hog, "etl", count=2)
    victim = node.service(path, **TICKER)
    summary, before = clinic.diagnose(node, victim)
    finding = first_finding(summary, path, "neighbor", "raise_weight", levels, [hog], ["etl"])
    clinic.check_alert_agrees(NEIGHBOR, finding)
    clinic.check_not_a_victim(hog)
    cure(node, finding, victim, before)


@on_each_scheduler
@pytest.mark.parametrize("rival, shared", [("guaranteed", 1), slow_case("burstable", 2), slow_case("system", 0)])
def test_a_burstable_pod_gets_its_cpu_back(clinic, node, rival, shared):
    """`shared` is how many levels the two paths have in common."""
    pod = node.pod(f"api-{rival}", "burstable", 0.1)
    if rival == "system":
        culprit = path = "/system.slice/build.service"
    else:
        other = node.pod(f"etl-{rival}", rival, 0.5)
        culprit, path = other.metric_name, other.container.name
    node.load(path, "etl", count=2)
    victim = node.service(pod.container.name, **TICKER)
    summary, before = clinic.diagnose(node, victim)
    levels = ["/kubepods.slice", "/kubepods.slice/kubepods-burstable.slice", pod.cgroup.name, pod.container.name]
    finding = first_finding(summary, pod.metric_name, "neighbor", "raise_weight", levels[shared:], [culprit], ["etl"])
    clinic.check_alert_agrees(NEIGHBOR, finding)
    cure(node, finding, victim, before)


@on_each_scheduler
@slow
def test_a_guaranteed_pod_gets_its_cpu_back(clinic, node):
    """It stays below its limit."""
    pod, other = node.pod("sure", "guaranteed", 0.25), node.pod("greedy", "burstable", 1.5)
    for cgroup in pod.cgroup, pod.container:
        cgroup.set("cpu.max", "25000 100000")
    node.load(other.container.name, "etl", count=2)
    victim = node.service(pod.container.name, pause=0.03, busy=0.015)
    summary, before = clinic.diagnose(node, victim)
    finding = first_finding(summary, pod.metric_name, "neighbor", "raise_weight", [pod.cgroup.name, pod.container.name],
                            [other.metric_name], ["etl"])
    clinic.check_alert_agrees(NEIGHBOR, finding)
    cure(node, finding, victim, before)


@on_each_scheduler
@slow
def test_without_the_cpu_controller_the_culprit_is_limited(clinic, flat_node):
    api, hog = "/system.slice/flat.service", "/system.slice/build.service"
    flat_node.load(hog, "cc1plus", count=8)
    victim = flat_node.service(api, **TICKER)
    summary, before = clinic.diagnose(flat_node, victim)
    finding = first_finding(summary, api, "neighbor", "limit_culprit", [hog], [hog])
    clinic.check_alert_agrees(NEIGHBOR, finding)
    cure(flat_node, finding, victim, before)


@on_each_scheduler
def test_a_fifo_hog_freezes_a_ticker(clinic, node):
    api, hog = "/system.slice/frozen.service", "/system.slice/audio.service"
    node.load(hog, "mixer", "ticker", policy="fifo", pause=0.7, busy=0.3)
    victim = node.service(api, pause=0.001)
    victim.count_waits_only()
    summary, before = clinic.diagnose(node, victim)
    finding = first_finding(summary, api, "neighbor", "limit_culprit", [hog], [hog],
                            ["frozen.service", "audio.service", "real-time"])
    assert finding["level"] == "bad"
    clinic.check_alert_agrees(REALTIME, finding)
    cure(node, finding, victim, before)


@only_on("6.1")
@slow
def test_a_task_that_is_starved_right_now_has_its_wait_in_its_row(clinic, node):
    api, hog = "/system.slice/starved.service", "/system.slice/poller.service"
    node.load(hog, "poll", policy="fifo")
    victim = node.service(api, **LIGHT)
    summary, before = clinic.diagnose(node, victim)
    [row] = [one for one in summary["cgroups"] if one["cgroup"] == api]
    assert row["wait_seconds"] == pytest.approx(summary["seconds"], rel=0.1)
    assert row["oldest_wait_seconds"] >= 0.9 * summary["seconds"]
    finding = first_finding(summary, api, "neighbor", "limit_culprit", [hog], [hog], ["poller.service"])
    clinic.check_alert_agrees(STARVED, finding)
    clinic.check_no_alert_disagrees()
    cure(node, finding, victim, before)


@on_each_scheduler
def test_a_sidecar_spends_the_quota_of_the_parent(clinic, node):
    api, sidecar = "/shop.slice/cart.service", "/shop.slice/sidecar.service"
    node.load(sidecar, "envoy", cpu=0)
    victim = node.service(api, **LIGHT)
    node.cgroup("/shop.slice").set("cpu.max", "30000 100000")
    summary, before = clinic.diagnose(node, victim)
    finding = first_finding(summary, api, "shared_quota", "raise_quota", ["/shop.slice"], [sidecar],
                            ["shop.slice", "sidecar.service"])
    clinic.check_alert_agrees(THROTTLED, finding)
    cure(node, finding, victim, before)


@on_each_scheduler
@pytest.mark.parametrize("kind", ["unit", slow_case("docker"), slow_case("burstable"), slow_case("guaranteed")])
def test_four_threads_spend_their_own_quota(clinic, node, kind):
    name = path = CONTAINER if kind == "docker" else "/system.slice/limited.service"
    limited = [path]
    if kind in ("burstable", "guaranteed"):
        pod = node.pod(f"limited-{kind}", kind, 0.1 if kind == "burstable" else 0.2)
        name, path, limited = pod.metric_name, pod.container.name, [pod.cgroup.name, pod.container.name]
    victim = node.service(path, count=4, pause=0.01, busy=0.002)
    for one in limited:
        node.cgroup(one).set("cpu.max", "20000 100000")
    summary, before = clinic.diagnose(node, victim)
    finding = first_finding(summary, name, "quota", "raise_quota", [path])
    clinic.check_alert_agrees(THROTTLED, finding)
    cure(node, finding, victim, before)


@on_each_scheduler
@slow
def test_two_threads_are_pinned_to_one_cpu_while_the_other_idles(clinic, node):
    api = "/system.slice/pinned.service"
    victim = node.service(api, count=2, **BUSY)
    summary, before = clinic.diagnose(node, victim)
    cure(node, first_finding(summary, api, "placement", "spread_threads", [api], mentions=["affinity"]), victim, before)


@only_on("6.1")
@slow
def test_a_cpuset_keeps_two_threads_on_one_cpu(clinic, node):
    api = "/system.slice/fenced.service"
    node.controller("cpuset")
    node.cgroup(api).set("cpuset.cpus", 1)
    victim = node.service(api, count=2, cpu=None, **BUSY)
    # It has inherited the first process's affinity, to which newer kernels return when the cpuset allows it.
    node.paste([f"taskset -a -p ff {victim.workload.pid}"])
    summary, before = clinic.diagnose(node, victim)
    cure(node, first_finding(summary, api, "placement", "spread_threads", [api], mentions=["cpuset"]), victim, before)


def check_real_time_limit(clinic, node, withheld_us=50000):
    """By default, the limits are the kernel's own."""
    poller = "/system.slice/dpdk.service"
    servers = node.guest.run("ls /sys/kernel/debug/sched/fair_server/cpu1/runtime", check=False).stdout.split()
    server_on = dict.fromkeys(servers, withheld_us * 1000)
    # After the cure, Linux 6.12 can refuse a write to the sysctl, so the server comes on again before that is undone.
    for values in server_on, {"/proc/sys/kernel/sched_rt_runtime_us": 1000000 - withheld_us}, server_on:
        node.enter_context(settings(node.guest, values))
    victim = node.service(poller, policy="fifo", **BUSY)
    summary, before = clinic.diagnose(node, victim)
    finding = first_finding(summary, poller, "realtime_limit", "raise_realtime_limit", [])
    clinic.check_not_a_victim(poller)
    cure(node, finding, victim, before)


@only_on("5.10", "6.1")
@slow
def test_a_fifo_spinner_meets_the_real_time_limit_and_its_cpu_idles(clinic, node):
    check_real_time_limit(clinic, node)


@on_each_scheduler
@slow
@pytest.mark.parametrize("withheld_us", [50000, 300000], ids=["default", "tight"])
def test_the_real_time_limit_is_not_the_fault_of_the_task_that_runs_meanwhile(clinic, node, withheld_us):
    """From Linux 6.12 the limit is the fair server, which takes the CPU only for a task that wants it."""
    node.load("/system.slice/nightly.service", "zstd", nice=19)
    check_real_time_limit(clinic, node, withheld_us)


@only_on("6.1")
@slow
def test_a_hog_inside_the_service_is_named(clinic, node):
    """Both CPUs are busy, so it is not a matter of placement."""
    redis = "/system.slice/redis.service"
    victim = node.service(redis, "redis-server", **TICKER)
    node.load(redis, "defrag", count=4)
    node.load("/system.slice/make.service", "cc1", cpu=0)
    summary, before = clinic.diagnose(node, victim)
    finding = first_finding(summary, redis, "self", "fewer_threads", [redis], mentions=["defrag"])
    assert finding["cure"]["commands"] == []
    node.loads["defrag"].process.kill()
    check_cured(victim, before)


@on_each_scheduler
@slow
def test_short_lived_jobs_are_named_as_a_group(clinic, node):
    api = "/system.slice/steady.service"
    victim = node.service(api, **TICKER)
    folder = node.cgroup("/system.slice").folder
    # Two streams, since on a busy host it can take as long to start a job as to run it.
    for first in 1000, 2000:
        node.enter_context(node.guest.spawn(
            f"n={first}; while job={folder}/run-r$((n += 1)).service && mkdir $job; do "
            f"{node.guest.program('workload')} spin --cpu=1 --cgroup=$job --comm=convert --seconds=0.4 "
            "</dev/null >/dev/null; rmdir $job; done"))
    summary, before = clinic.diagnose(node, victim)
    # A job counts under its slice until it has a name, which it may never get.
    jobs = [name for one in summary["findings"][:1] for name in one["culprits"]
            if re.fullmatch(r"/system.slice(/run-r\d+.service)?", name)]
    finding = first_finding(summary, api, "neighbor", "raise_weight", [api], jobs,
                            ["short-lived jobs in system.slice (convert)"])
    clinic.check_alert_agrees(NEIGHBOR, finding, culprits=["/system.slice"])
    clinic.check_not_a_victim("/system.slice")
    clinic.check_no_alert_disagrees()
    cure(node, finding, victim, before)


@only_on("6.1")
@slow
def test_a_service_that_memory_high_holds_is_blocked(clinic, node):
    api = "/system.slice/cache.service"
    node.controller("memory")
    victim = node.service(api, bytes=16 << 20, **LIGHT)
    used = int(node.guest.read(f"{victim.cgroup.folder}/memory.current"))
    victim.cgroup.set("memory.high", int(0.95 * used))
    summary, before = clinic.diagnose(node, victim)
    assert [one["cause"] for one in summary["findings"] if one["cgroup"] == api] == ["blocked"]
    cure(node, first_finding(summary, api, "blocked", "take_profile", [api], mentions=["memory.high"]), victim, before)


@only_on("6.1")
@slow
def test_a_report_names_the_hog_beside_a_service_with_two_requests_a_second(clinic, node):
    api, hog = "/system.slice/rare.service", "/system.slice/build.service"
    node.load(hog, "cc1plus")
    victim = node.service(api, pause=0.4, busy=0.05)
    clinic.start(node)
    report, totals = f"{node.guest.program('sched_exporter')} --report={WINDOW_SECONDS}s", victim.totals()
    summary = json.loads(node.guest.run(f"{report} --report.format=json").stdout)
    text = " ".join(node.guest.run(report).stdout.split())
    before = victim.delay_since(totals)
    clinic.check_no_alert_disagrees()
    finding = first_finding(summary, api, "neighbor", "raise_weight", [api], [hog], ["build.service", "cc1plus"])
    assert "build.service (cc1plus)" in text and all(command in text for command in finding["cure"]["commands"]), text
    cure(node, finding, victim, before)
