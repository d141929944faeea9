"""Each parser under libFuzzer, ASan and UBSan: a fixed number of runs, or SCHED_EXPORTER_FUZZ_SECONDS each."""

import os

import pytest

from harness.programs import compiled
from lint.builds import SANITIZERS, sanitized_build
from lint.checkout import check

ID, UID = "ab" * 32, "0f1e2d3c_1111_2222_3333_444455556666"
SEEDS = {
    "accept": ['application/openmetrics-text;version="1.0.0";q=0.5,text/plain;version=0.0.4,*/*;q=0.1', "gzip;q=0",
               "application/vnd.google.protobuf;proto=io.prometheus.client.MetricFamily;encoding=delimited"],
    "flags": ["--filter.cpu=0-3,8\n--report\n1m2.5s\n--function=a=/b:c@D\n--count=e/f\n--no-collector.ipi",
              "--web.listen-address=[::1]:80\n--filter.cgroup=/a,/b\n--log.level=warn\n--web.telemetry-path=/m"],
    "cgroup": [f"/kubepods.slice/kubepods-burstable-pod{UID}.slice:cri-containerd:{ID}", "/user.slice/user-1.slice",
               f"pod_ns_app-{ID}.log\n/var/log/pods/ns_pod_0f1e/app/0.log", f"/docker-{ID}.scope", "mlx5_comp1@pci:0"],
    "aliases": [f"\ufeff# ours\r\n{ID}\tshop db # main\r\n\n/sys/fs/cgroup/a/ é\n/a é"],
    "kallsyms": ["ffffffff81000000 T _stext\nffffffffc0000000 t probe.isra.0\t[loop]\n"],
    "maps": ["55d0-55e0 r-xp 00002000 fe:00 1234    /usr/bin/a b (deleted)"],
    "web_config": ["tls_server_config: {cert_file: a, key: b, client_ca_file: c, min_version: TLS13,\n"
                   "  client_auth_type: RequireAndVerifyClientCert, client_allowed_sans: [&x a, *x]}\n"
                   "http_server_config:\n  http2: true\n  headers: {X-Frame-Options: deny}\n"
                   f"basic_auth_users:\n  alice: $2y$10${'a' * 53}\n"],
    "perf_map": ["7f00 1a LazyCompile:*f a.js:1\r\n0x7f20 0x10 void A.b()\n"],
    "unwind_rules": [],
    "text": ['a"\\ é日😀\x1b\ufffd'],
}


@pytest.fixture(scope="module")
def fuzzer():
    return sanitized_build() / "tests/fuzz/parsers"


def write_small_library(path):
    """It has symbols, a build id and a debug link, and is short enough to be a seed."""
    check("sh", "-c", f"echo 'void f(void) {{}}' | gcc -xc - -shared -nostdlib -fno-asynchronous-unwind-tables "
          f"-Wl,--build-id,-z,noseparate-code,-z,norelro,-z,max-page-size=16 -o {path} && "
          f"objcopy --add-gnu-debuglink={path} {path}")
    assert path.stat().st_size <= 2048


@pytest.mark.parametrize("target", [*SEEDS, "elf"])
def test_parser(fuzzer, target, tmp_path):
    if target == "elf":
        write_small_library(tmp_path / "library")
    for number, seed in enumerate(SEEDS.get(target, ())):
        (tmp_path / str(number)).write_text(seed)
    if target == "unwind_rules":
        (tmp_path / "elf").write_bytes(compiled("naps.c", "-DLIBRARY", "-shared", "-fPIC", "-nostdlib", "-s",
                                                "-fno-omit-frame-pointer", "-Wl,-z,noseparate-code,-z,norelro"))
    seconds = os.environ.get("SCHED_EXPORTER_FUZZ_SECONDS")
    length = [f"-max_total_time={seconds}"] if seconds else ["-runs=5000", "-seed=1"]
    check(fuzzer, *length, "-max_len=2048", f"-artifact_prefix={tmp_path}/", tmp_path,
          env=SANITIZERS | {"FUZZ_TARGET": target})
