"""A cross-build for arm64, and the guests' own checks on Debian's arm64 kernel."""

import sys
from pathlib import Path

import pytest

from harness.paths import BUILD, ROOT, fetched
from lint.checkout import check

# The others read x86's own interrupts, or need a CPU that can be plugged in.
CHECKS = ("kernel", "guest/test_blame.py", "guest/test_functions.py", "guest/test_labels.py")
EM_AARCH64 = 183


def cross_build():
    sysroot, folder = fetched("sysroot-arm64"), Path(f"{BUILD}-arm64")
    libraries = [f"{sysroot}/{usr}lib/aarch64-linux-gnu" for usr in ("", "usr/")]
    folder.mkdir(exist_ok=True)
    (folder / "cross.ini").write_text(f"""
[binaries]
c = 'aarch64-linux-gnu-gcc'
ar = 'aarch64-linux-gnu-ar'
pkgconfig = 'pkg-config'
[built-in options]
c_args = ['--sysroot={sysroot}']
c_link_args = ['--sysroot={sysroot}', '-Wl,-rpath-link,{":".join(libraries)}']
[properties]
sys_root = '{sysroot}'
pkg_config_libdir = ['{libraries[1]}/pkgconfig', '{sysroot}/usr/share/pkgconfig']
[host_machine]
system = 'linux'
cpu_family = 'aarch64'
cpu = 'aarch64'
endian = 'little'
""")
    if not (folder / "build.ninja").exists():
        check("meson", "setup", "-Dtests=true", "-Dwerror=true", "--cross-file", folder / "cross.ini", folder, ROOT)
    check("meson", "compile", "-C", folder)
    return {"SCHED_EXPORTER_BUILD": str(folder), "SCHED_EXPORTER_ARM64_SYSROOT": str(sysroot)}


def test_it_builds_for_arm64():
    program = Path(cross_build()["SCHED_EXPORTER_BUILD"], "sched_exporter")
    assert int.from_bytes(program.read_bytes()[18:20], "little") == EM_AARCH64


@pytest.mark.timed
def test_the_guest_checks_pass_on_arm64():
    check(sys.executable, "-m", "pytest", "-c", "tests/pytest.ini", "-q", "--tb=short", "-k", "arm64",
          *(f"tests/{path}" for path in CHECKS), env=cross_build() | {"SCHED_EXPORTER_SLOW": ""})
