"""What the stacks collector adds to a switch: while idle, and in a guest during a profile."""

import contextlib
import statistics
import time
from pathlib import Path

from bench import contenders
from bench.switch import pingpong
from bench.table import mean_of_places
from harness import servers
from harness.cgroups import Tree
from harness.exporter import Exporter
from harness.guest import Guest
from harness.machine import find_tool
from harness.procfs import context_switches
from harness.profiles import wait_for_profile
from harness.wait import wait_for
from harness.workload import Workload


def while_idle(machine, table):
    """No block is long enough for a site, so no stack of this machine is read."""
    field = {"without": contenders.exporter,
             "with": lambda machine: contenders.exporter(machine, "--collector.stacks", "--stacks.min-block=1h")}
    with contenders.floor(machine):
        rounds = list(contenders.race(machine, field, pingpong(machine, count=50_000, cpu=0),
                                      lambda: context_switches(machine), rounds=7))
    table.row("a switch with the collector on, as a share of one without",
              mean_of_places(rounds, lambda ns: ns["with"] / ns["without"], 2), "", at_most=1.15)


def during_a_profile(table):
    """offcputime reads every task's stacks. Emulated time is good only for the ratio."""
    with Guest("6.1") as guest:
        guest.write("/tmp/offcputime", Path(find_tool("offcputime")).read_bytes())
        guest.run("chmod 755 /tmp/offcputime")
        with Exporter(guest, "--collector.stacks", "--stacks.user", "--bpf.stats") as exporter:
            with guest.spawn("exec /tmp/offcputime 600") as tool, contextlib.closing(exporter.connection()) as client:
                client.request("GET", "/debug/pprof/offcpu?seconds=60&min_block=0")
                wait_for_profile(exporter)
                wait_for(lambda: "link_type" in contenders.fdinfo(guest, tool.pid), 60, "offcputime to attach")

                def spent():
                    ours = exporter.scrape().value("sched_exporter_bpf_run_seconds_total", program="profile_switch")
                    return ours, contenders.run_ns(contenders.fdinfo(guest, tool.pid)) / 1e9

                with Workload(guest, "pingpong", count=5000, cpu=1) as workload:
                    before = spent()
                    workload.run()
                ours, theirs = (after - earlier for after, earlier in zip(spent(), before))
    table.row("a switch during a profile, as a share of offcputime's, in a guest", ours / theirs, "")


def loading_tables(machine, table):
    """The profile itself takes 0.01 s."""
    with Tree(machine) as tree, servers.postgresql(machine) as server, \
            Exporter(machine, "--collector.stacks", "--stacks.user", f"--filter.cgroup={tree.name}") as exporter:
        def seconds(query):
            began = time.monotonic()
            assert exporter.request(f"/debug/pprof/offcpu?seconds=0.01{query}").status == 200
            return time.monotonic() - began

        taken = statistics.median(seconds(f"&pid={server.pid}") - seconds("") for _ in range(5))
    table.row("loading the unwind tables of PostgreSQL and its libraries", taken, "s")


def run(machine, table):
    loading_tables(machine, table)
    while_idle(machine, table)
    during_a_profile(table)
