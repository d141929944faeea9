"""A host that has no cgroup2 hierarchy."""

from harness.blame import WAIT
from harness.cgroups import Cgroup
from harness.exporter import Exporter
from harness.workload import measure


def test_pure_v1_follows_the_cpu_controller(boot):
    guest = boot("6.1")
    guest.run("umount /sys/fs/cgroup && mount -t tmpfs none /sys/fs/cgroup && cd /sys/fs/cgroup && mkdir cpu && "
              "mount -t cgroup -o cpu,cpuacct none cpu && mkdir -p cpu/system.slice/a.service/inner")
    inner = Cgroup(guest, "/sys/fs/cgroup/cpu", "/system.slice/a.service/inner")
    with Exporter(guest, "--filter.cgroup=/system.slice") as exporter:
        growth, _ = measure(exporter, "sleep", cgroup=inner.folder, count=20, seconds=0.004)
    assert 20 <= growth.value(f"{WAIT}_count", cgroup="/system.slice/a.service") == growth.value(f"{WAIT}_count")
