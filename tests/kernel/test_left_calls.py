"""A user call that is left by a jump is lost, and one that hangs is hung."""

import contextlib

import pytest

from harness import servers
from harness.exporter import Exporter
from harness.programs import install
from harness.wait import wait_for

BUILDS = {"dynamic": ("-U_FORTIFY_SOURCE",), "static": ("-static",), "checked": ("-D_FORTIFY_SOURCE=2",)}
pytestmark = pytest.mark.slow_on("5.10")

LEFT = [(build, how, then) for build in BUILDS for how, then in (("longjmp", "idle"), ("siglongjmp", "deep_idle"))] + [
    ("dynamic", "longjmp", "busy"), ("dynamic", "longjmp", "deep_busy"),
    ("dynamic", "siglongjmp_from_handler_low", "idle"), ("dynamic", "siglongjmp_from_handler_high", "idle")]
HUNG = [("dynamic", "hang", "busy"), *(("dynamic", how, "idle") for how in (
    "hang", "hang_in_handler_low", "hang_in_handler_high", "hang_in_coroutine"))]


def lost(scrape):
    return scrape.value("sched_exporter_dropped_total", collector="function", reason="lost_return")


def age(scrape, probe):
    return scrape.value("sched_function_oldest_call_seconds", probe=probe)


def test_only_the_calls_that_hang_grow_old(machine):
    """Every case has its own copy of the program, and so its own probe."""
    paths = {case: install(machine, "jumps.c", *BUILDS[case[0]]) for case in LEFT + HUNG}
    flags = [f"--function={'_'.join(case)}={path}:probed" for case, path in paths.items()]
    with Exporter(machine, "--collector.disable-defaults", *flags) as exporter, contextlib.ExitStack() as stack:
        programs = {case: stack.enter_context(machine.spawn(f"exec {path} {case[1]} {case[2]}"))
                    for case, path in paths.items()}
        for program in programs.values():
            program.send()
            assert program.readline() == "ready"

        def ages():
            # Some kernels leave a few switches unreported, so the idle ones go to sleep more than once.
            for one in programs.values():
                one.send()
            scrape = exporter.scrape()
            return {case: age(scrape, "_".join(case)) for case in paths}

        wait_for(lambda: {case for case, seconds in ages().items() if seconds > 0} == set(HUNG)
                 and min(map(ages().get, HUNG)) > 0.5, what="just the hung calls to age")
        assert lost(exporter.scrape()) == len(LEFT)


@pytest.mark.slow_on("host", "6.1")
def test_a_failed_statement_of_postgresql_is_not_hung(live):
    if live.is_guest:
        pytest.skip("PostgreSQL runs on the host")
    with servers.postgresql(live) as server, server.backend() as idle, server.backend() as sleeping, Exporter(
            live, "--collector.disable-defaults", f"--function=query={server.path}:PortalRun") as exporter:
        # The divisor is not a constant, so that the statement fails when it runs and not when it is planned.
        assert "division by zero" in idle.execute("SELECT 1 / n FROM generate_series(0, 0) n")
        # An empty statement wakes the backend without a call, in case its last switch was not reported.
        wait_for(lambda: lost(exporter.scrape()) == 1 or idle.execute(""), what="the call to count as lost")
        wait_for(lambda: age(exporter.scrape(), "query") == 0)

        sleeping.send("SELECT pg_sleep(600)")
        wait_for(lambda: age(exporter.scrape(), "query") > 0.2, what="a slow statement to age")
        assert idle.execute("SELECT 1") is None
        scrape = exporter.scrape()
        assert (lost(scrape), scrape.value("sched_function_duration_seconds_count")) == (1, 1)
