"""Interrupts that nest. No guest has the hardware or the kernel for that, so the real programs are run by hand."""

import struct

import pytest

from harness.paths import BUILD
from harness.wait import wait_for
from live.startup import BTF


def as_preempt_rt(btf):
    """That kind of kernel is known by a field of task_struct, so another field of the same type gets its name."""
    header_len, strings_at, strings_len = struct.unpack_from("=4xI8xII", btf)
    old = btf.index(b"\0nr_dirtied_pause\0", header_len + strings_at) + 1 - header_len - strings_at
    name = b"softirq_disable_cnt\0"
    types = btf[header_len:header_len + strings_at].replace(struct.pack("=I", old), struct.pack("=I", strings_len))
    return (btf[:20] + struct.pack("=I", strings_len + len(name)) + btf[24:header_len] + types
            + btf[header_len + strings_at:] + name)


def run(machine, name, steps, alter=bytes):
    """Returns the number of samples and of drops."""
    directory = machine.tmpdir()
    # Only the programs of raw tracepoints can be run by hand.
    machine.write(f"{directory}/{name}.o", (BUILD / f"bpf/{name}.bpf.o").read_bytes().replace(b"tp_btf/", b"raw_tp/"))
    machine.write(f"{directory}/btf", alter(machine.read_bytes(BTF)))
    output = machine.run(f"cd {directory} && {machine.program('nest')} {name}.o btf {steps}").stdout
    return tuple(map(int, output.split()))


@pytest.mark.parametrize("steps, expected", [
    ("entry:1 entry:2 exit:2 entry:3 exit:3 exit:1", (3, 0)),
    ("entry:1 entry:1 exit:1", (1, 1)),
    ("entry:1 wait entry:2 exit:2", (1, 1)),
], ids=["nested", "lost exit", "lost exit of another line"])
def test_hard_interrupt_handlers(live, steps, expected):
    assert run(live, "hardirq", steps.replace("e", "hardirq_e")) == expected


def test_a_nested_handler_is_no_loss_to_the_total_of_interrupt_time(live):
    # The two entries must be within 0.1 ms of each other, which a busy machine does not always allow.
    wait_for(lambda: run(live, "hardirq", "timer_entry:0 timer_entry:0 timer_exit:0 timer_exit:0") == (0, 0))
    assert run(live, "hardirq", "timer_entry:0 wait timer_entry:0 timer_exit:0") == (0, 1)


@pytest.mark.parametrize("steps, alter, expected", [
    ("entry:0 entry:0 exit:0 exit:0", as_preempt_rt, (2, 0)),
    ("entry:0 wait entry:0 exit:0 exit:0", as_preempt_rt, (1, 1)),
    ("entry:0 entry:0 exit:0 exit:0", bytes, (1, 1)),
], ids=["overlap on PREEMPT_RT", "lost exit on PREEMPT_RT", "lost exit"])
def test_one_softirq_vector(live, steps, alter, expected):
    assert run(live, "softirq", steps.replace("e", "softirq_e"), alter) == expected
