"""The collectors hardirq and ipi."""

import re

from harness.exporter import Exporter
from harness.workload import Workload


def interrupts(guest, pattern):
    """Sums the matching rows of /proc/interrupts, for each CPU."""
    rows = [re.findall(r"\s(\d+)(?=\s)", line.split(":", 1)[1])[:2]
            for line in guest.read("/proc/interrupts").splitlines() if re.search(pattern, line)]
    return [sum(int(row[cpu]) for row in rows) for cpu in (0, 1)]


def bracket(exporter, read, load):
    """The growth of the metrics under a load, and of a kernel counter: at the least, and at the most."""
    outer_before, before, inner_before = read(), exporter.scrape(), read()
    load()
    inner_after, after, outer_after = read(), exporter.scrape(), read()
    return after - before, inner_after - inner_before, outer_after - outer_before


def test_hardirq_counts_agree_with_the_kernel(guest):
    with Exporter(guest, "--collector.disable-defaults", "--collector.hardirq") as exporter:
        growth, least, most = bracket(exporter, lambda: sum(interrupts(guest, r"virtio0-input\.\d")),
                                      lambda: [guest.read("/proc/uptime") for _ in range(60)])
    assert 60 <= least <= growth.value("sched_hardirq_duration_seconds_count", irq="virtio0-input") <= most
    assert growth.value("sched_hardirq_duration_seconds_sum", irq="virtio0-input") > 0
    assert growth.value("sched_hardirq_duration_seconds_count", irq="other") == 0


def test_ipis_agree_with_the_kernel_or_the_collector_is_down(guest):
    if "ipi_send_cpumask" not in guest.run("ls /sys/kernel/tracing/events/ipi", check=False).stdout:
        result = guest.run("sched_exporter --check --collector.disable-defaults --collector.ipi", check=False)
        assert result.status == 1 and "FAIL  collector ipi: this kernel has no ipi_send_cpu" in result.stdout
        return
    with Exporter(guest, "--collector.disable-defaults", "--collector.ipi") as exporter:
        with Workload(guest, "block", state="sleep", count=200, seconds=0.001) as workload:
            growth, least, most = bracket(exporter, lambda: sum(interrupts(guest, r"^\s*(RES|CAL|IWI):")), workload.run)
    # Two that are sent before the first is taken arrive as one.
    assert 100 <= 0.95 * least <= growth.value("sched_ipis_total") <= 1.2 * most
    assert min(growth.value("sched_ipis_total", cpu=cpu) for cpu in (0, 1)) > 0
