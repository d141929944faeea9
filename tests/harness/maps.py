"""The exporter's BPF maps, from outside."""

import contextlib
import ctypes
import json
import mmap
import os
import platform
import re
import struct

SYS_BPF = {"x86_64": 321, "aarch64": 280}.get(platform.machine())
MAP_GET_FD_BY_ID = 14


def maps_of(exporter, name):
    machine = exporter.machine
    owned = re.findall(r"map_id:\s+(\d+)", machine.run(f"cat /proc/{exporter.pid}/fdinfo/*", check=False).stdout)
    return [one for one in json.loads(machine.run(f"{machine.program('bpftool')} -j map show").stdout)
            if one.get("name") == name and str(one["id"]) in owned]


@contextlib.contextmanager
def mapped(description):
    """An array on the host, as 64-bit words that can be written."""
    attributes = struct.pack("III", description["id"], 0, 0)
    fd = ctypes.CDLL(None).syscall(SYS_BPF, MAP_GET_FD_BY_ID, attributes, len(attributes))
    assert fd >= 0
    with mmap.mmap(fd, description["max_entries"] * description["bytes_value"]) as memory, \
            memoryview(memory).cast("Q") as words:
        os.close(fd)
        yield words


class Entry:
    """A thread's entry as opaque bytes. A guest has so few threads that each is at the index of its tid."""

    def __init__(self, exporter, tid):
        self._guest = exporter.machine
        [table] = maps_of(exporter, "threads")
        self._place = f"id {table['id']} key hex {(tid % table['max_entries']).to_bytes(4, 'little').hex(' ')}"
        assert int.from_bytes(self.read()[:4], "little") == tid

    def read(self):
        found = json.loads(self._guest.run(f"bpftool -j map lookup {self._place}").stdout)
        return bytes(int(byte, 16) for byte in found["value"])

    def field(self, name):
        """The bytes of a 64-bit field, by the map's own type information."""
        found = json.loads(self._guest.run(f"bpftool -j map lookup {self._place}").stdout)
        return found["formatted"]["value"][name].to_bytes(8, "little")

    def write(self, data):
        self._guest.run(f"bpftool map update {self._place} value hex {data.hex(' ')}")
