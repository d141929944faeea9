"""Includes only go down the layers of docs/architecture.md, and each library stays in the layer that owns it."""

import collections
import functools
import graphlib
import re
from pathlib import Path

import pytest

from harness.paths import ROOT
from lint.checkout import all_files, files_ending

# A file may include from its own directory, and from any directory with a lower number.
LAYERS = {
    "metrics": -1,
    "exporter/base": 0,
    "exporter/cgroup": 1, "exporter/symbols": 1, "exporter/http": 1, "exporter/history": 1,
    "exporter/loader": 2,
    "exporter/collectors": 3,
    "exporter/registry": 4, "exporter/summary": 4,
    "exporter/commands": 5,
    "exporter/main.c": 6,
}
BPF_USERS = {"exporter/loader", "exporter/collectors"}
# By the start of the header's name.
LIBRARY_OWNERS = {
    "bpf/": BPF_USERS | {"bpf"},
    "sys/capability.h": {"exporter/loader"},
    "gelf.h": {"exporter/symbols"},
    "elfutils/": {"exporter/collectors"},
    "libiberty/": {"exporter/symbols"},
    "microhttpd.h": {"exporter/http"},
    "gnutls/": {"exporter/http"},
    "yaml.h": {"exporter/http"},
    "crypt.h": {"exporter/http"},
    "zlib.h": {"exporter/base"},
}
# The meson names of those libraries, so that a new one cannot be linked without being given an owner above.
LIBRARIES = {"libbpf", "libcap", "libdw", "libelf", "libmicrohttpd", "gnutls", "yaml-0.1", "libxcrypt", "zlib",
             "threads", "iberty"}


@functools.cache
def includes(opening='"'):
    """Each (file, included name) of the product, leaving out generated settings such as config.h."""
    return [(path, name) for path in files_ending(".c", ".h") if path.parts[0] != "tests"
            for name in re.findall(f'^#include {opening}([^">]+)', (ROOT / path).read_text(), re.M)
            if opening == "<" or "/" in name and not name.endswith(".inc")]


def layer(path):
    return "/".join(path.parts[:2]) if path.parts[0] == "exporter" else path.parts[0]


def collector(path):
    return Path(path.parts[2]).stem if layer(path) == "exporter/collectors" else None


def fault(source, header):
    """Why `source` may not include `header`, or None."""
    if layer(source) == "bpf":
        if source.parts[1] == "abi" and header.parts[:2] != ("bpf", "abi"):
            return "bpf/abi compiles on both sides, so it includes only itself"
        return None if layer(header) == "bpf" else "BPF code includes only bpf/"
    if layer(header) == "bpf":
        if header.name.endswith(".skel.h"):
            return None if header.name == f"{collector(source)}.skel.h" else "a skeleton is private to its collector"
        return None if header.parts[1] == "abi" and layer(source) in BPF_USERS else "this layer may not use that"
    if collector(header):
        return None if collector(source) == collector(header) else "a collector's parts are private to it"
    goes_down = layer(source) == layer(header) or LAYERS[layer(header)] < LAYERS[layer(source)]
    return None if goes_down else "that is not a lower layer"


def test_the_exporter_holds_main_and_the_layers():
    expected = {Path(name).name for name in LAYERS if name.startswith("exporter/")} | {"meson.build"}
    assert {path.parts[1] for path in all_files() if path.parts[0] == "exporter"} == expected


def test_includes_only_go_down():
    assert len(includes()) > 100
    faults = {f"{source} includes {name}": fault(source, Path(name)) for source, name in includes()}
    assert {include: why for include, why in faults.items() if why} == {}


@pytest.mark.parametrize("source, header", [
    ("exporter/base/log.c", "exporter/cgroup/walk.h"),
    ("exporter/http/server.c", "exporter/cgroup/walk.h"),
    ("exporter/commands/flags.c", "bpf/abi/sched.h"),
    ("exporter/commands/report/print.c", "exporter/collectors/sched/by_task.h"),
    ("exporter/collectors/stacks.c", "exporter/collectors/sched/stalls.h"),
    ("exporter/collectors/stacks.c", "bpf/sched.skel.h"),
    ("exporter/loader/object.c", "bpf/kernel.h"),
    ("metrics/buf.c", "exporter/base/util.h"),
    ("bpf/abi/sched.h", "bpf/kernel.h"),
    ("bpf/sched.bpf.c", "exporter/base/util.h"),
])
def test_a_wrong_include_is_found(source, header):
    assert fault(Path(source), Path(header))


@pytest.mark.parametrize("prefix", LIBRARY_OWNERS)
def test_a_library_is_used_only_by_its_owner(prefix):
    assert {layer(source) for source, name in includes("<") if name.startswith(prefix)} == LIBRARY_OWNERS[prefix]


def test_every_library_has_an_owner():
    text = (ROOT / "meson.build").read_text()
    optional = re.search(r"foreach name : (\[.*\])\n *libraries", text)[1]
    assert {*re.findall(r"(?:dependency|find_library)\('([^']+)'", text),
            *re.findall(r"'([^']+)'", optional)} == LIBRARIES


def test_there_is_no_cycle_between_modules():
    graph = collections.defaultdict(set)
    for source, name in includes():
        graph[source.with_suffix("")] |= {Path(name).with_suffix("")} - {source.with_suffix("")}
    graphlib.TopologicalSorter(graph).prepare()
