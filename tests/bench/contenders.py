"""Programs whose probes are compared, and the kernel's account of the time spent in them."""

import contextlib
import json
import re
from collections import Counter
from pathlib import Path

from harness.exporter import Exporter
from harness.machine import find_tool
from harness.paths import BUILD
from harness.wait import wait_for


def fdinfo(machine, pid):
    return machine.run(f"cat /proc/{pid}/fdinfo/*", check=False).stdout


def program_files(pids):
    """The kernel's accounts of the probes that these processes hold. The task iterator is part of the tick."""
    texts = {file: file.read_text() for pid in pids for file in Path(f"/proc/{pid}/fdinfo").iterdir()}
    iterators = re.findall(r"link_type:\s+iter\n(?:.*\n)*?(prog_tag:.*)", "".join(texts.values()))
    return [file for file, text in texts.items() if "run_time_ns" in text and not any(tag in text for tag in iterators)]


def run_ns(text):
    return sum(map(int, re.findall(r"run_time_ns:\s+(\d+)", text)))


def program_names(machine):
    """Maps the id of each loaded program to its name."""
    programs = json.loads(machine.run(f"{machine.program('bpftool')} --json prog show").stdout)
    return {program["id"]: program.get("name", "unnamed") for program in programs}


def ns_by_program(files, names):
    spent = Counter()
    for file in files:
        text = file.read_text()
        spent[names[int(re.search(r"prog_id:\s+(\d+)", text)[1])]] += run_ns(text)
    return spent


@contextlib.contextmanager
def attached(machine, command, links=None):
    """Runs a command, and yields its pid once it has so many links, or one for each program that it has loaded."""
    def is_attached():
        assert process.status is None, process.describe()
        text = fdinfo(machine, process.pid)
        return 0 < (links or text.count("prog_type:")) <= text.count("link_type:")

    with machine.spawn(f"exec {command} >/dev/null") as process:
        wait_for(is_attached, 60, f"{command} to attach")
        yield process.pid
        process.kill()


@contextlib.contextmanager
def exporter(machine, *flags, binary=None):
    with Exporter(machine, *flags, binary=binary) as running:
        yield [running.pid]


@contextlib.contextmanager
def tools(machine):
    """What an operator would run from libbpf-tools to get the same three histograms."""
    with contextlib.ExitStack() as stack:
        yield [stack.enter_context(attached(machine, command))
               for command in (find_tool("runqlat"), find_tool("cpudist"), find_tool("cpudist") + " -O")]


@contextlib.contextmanager
def floor(machine):
    """Also keeps the kernel's statistics on."""
    with attached(machine, f"{BUILD}/tests/bench/hold {BUILD}/tests/bench/floor.o") as pid:
        yield [pid]


@contextlib.contextmanager
def statistics_on(machine):
    """Keeps the kernel's statistics on, and attaches nothing."""
    with machine.spawn(f"exec {BUILD}/tests/bench/hold") as process:
        assert process.readline() == "ready", process.describe()
        yield


def race(machine, contenders, load, units, rounds):
    """Yields, for each round, every contender's in-probe ns per unit."""
    for spent in race_by_program(machine, contenders, load, units, rounds):
        yield {name: programs.total() for name, programs in spent.items()}


def race_by_program(machine, contenders, load, units, rounds):
    """Yields, for each round, every contender's ns per unit in each of its programs.

    `load(mark)` calls mark() around what counts.

    All are attached at once, so that they share the machine's noise. The first program on a tracepoint pays for
    cold caches, so each contender takes each place in turn.
    """
    names = list(contenders)
    for shift in range(len(names)):
        with contextlib.ExitStack() as stack:
            pids = {name: stack.enter_context(contenders[name](machine)) for name in names[shift:] + names[:shift]}
            files = {name: program_files(pids[name]) for name in names}
            programs = program_names(machine)
            for _ in range(rounds):
                marks = []
                load(lambda: marks.append((units(), {name: ns_by_program(files[name], programs) for name in names})))
                (units_before, before), (units_after, after) = marks
                yield {name: Counter({program: ns / (units_after - units_before)
                                      for program, ns in (after[name] - before[name]).items()}) for name in names}
