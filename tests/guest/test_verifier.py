"""The verifier's work on each program stays near its record. SCHED_EXPORTER_RECORD=1 writes the record anew."""

import json
import os
import re

from harness import procfs
from harness.paths import ROOT
from harness.programs import install

RECORD = ROOT / "tests/guest/verifier_counts.json"
SETUPS = {
    "defaults": "",
    "everything": "--collector.hardirq --collector.ipi --collector.stacks --stacks.user --function=vfs_read "
                  "--function=$(which sched_exporter):main "
                  "--count=vfs_write --filter.pid=1 --filter.tid=1 --filter.cpu=0 --filter.cgroup=/ "
                  "--report=1s --report.by=pid --cgroup.max=12000 --sched-ext.queues",
}
# The programs that libbpf loads to try the kernel's features are smaller.
LEAST = 6


def verified(guest, shim, flags):
    log = guest.run(f"LD_PRELOAD={shim} sched_exporter --check {flags}", check=False).stderr
    found = sorted((name, int(count)) for name, count in re.findall(r"^verified (\w+): processed (\d+)", log, re.M))
    return {name: count for name, count in found if count >= LEAST and not name.startswith("libbpf")}


def test_no_count_jumps(guest):
    shim = install(guest, "verifier_counts.c", "-shared", "-fPIC")
    large = procfs.pretend_cpus(guest, 256)
    setups = SETUPS | {f"{setup} on 256 CPUs": f"{flags} {large}" for setup, flags in SETUPS.items()}
    counts = {setup: verified(guest, shim, flags) for setup, flags in setups.items()}
    record = json.loads(RECORD.read_text())
    if os.environ.get("SCHED_EXPORTER_RECORD"):
        record[guest.name] = counts
        RECORD.write_text(json.dumps(record, indent=1) + "\n")

    for setup, recorded in record[guest.name].items():
        assert "sched_switch" in recorded and counts[setup].keys() == recorded.keys()
        assert {name: count for name, count in counts[setup].items() if count > 1.3 * recorded[name] + 100} == {}
