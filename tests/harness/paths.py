"""Where the sources, the built programs and the downloaded packages are."""

import functools
import os
import subprocess
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("SCHED_EXPORTER_BUILD", ROOT / "build")).resolve()
CACHE = Path(subprocess.check_output([ROOT / "scripts/fetch", "--cache"], text=True).removesuffix("\n"))

# Set for a run whose BUILD is a cross-build. Its one guest is then of that architecture.
SYSROOT = Path(os.environ["SCHED_EXPORTER_ARM64_SYSROOT"]) if "SCHED_EXPORTER_ARM64_SYSROOT" in os.environ else None


def built_programs(build=BUILD):
    """Maps the name of the exporter and of each workload to its file."""
    files = [build / "sched_exporter", *sorted(build.glob("tests/workloads/*"))]
    return {file.name: file for file in files if file.is_file() and os.access(file, os.X_OK)}


def built_program(name, build=BUILD):
    try:
        return built_programs(build)[name]
    except KeyError:
        raise FileNotFoundError(f"no {name} in {build}: build with -Dtests=true, or set SCHED_EXPORTER_BUILD") from None


@functools.cache
def fetched(name):
    """The folder that scripts/fetch fills for `name`."""
    output = subprocess.run([ROOT / "scripts/fetch", name], check=True, stdout=subprocess.PIPE, text=True).stdout
    return Path(output.strip())
