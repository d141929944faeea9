"""Runs the benchmarks named on the command line, or all. Exits 1 if a figure misses its goal."""

import importlib
import platform
import sys

from bench.table import Table
from harness.machine import Host, host_can_load_bpf

BENCHMARKS = ("switch", "wall", "function", "stacks", "footprint", "scale")


def main(names):
    if unknown := set(names) - set(BENCHMARKS):
        sys.exit(f"no benchmark {', '.join(unknown)}; choose from {', '.join(BENCHMARKS)}")
    if not host_can_load_bpf():
        sys.exit("this machine refuses BPF; run the benchmarks as root on one that does not")
    print(f"Linux {platform.release()} on {platform.machine()}")
    host, table = Host(), Table()
    try:
        for name in names or BENCHMARKS:
            print(f"\n{name}")
            importlib.import_module(f"bench.{name}").run(host, table)
    finally:
        host.close()
    return 1 if table.missed else 0


sys.exit(main(sys.argv[1:]))
