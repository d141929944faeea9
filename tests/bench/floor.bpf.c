/* SPDX-License-Identifier: MIT */
/* The least that any wait measurement must do: read the clock at a wakeup and at a switch. */
#include "bpf/object.h"

SEC("tp_btf/sched_switch")
int floor_switch(const __u64 *args)
{
    return bpf_ktime_get_ns() == 0;
}

SEC("tp_btf/sched_wakeup")
int floor_wakeup(const __u64 *args)
{
    return bpf_ktime_get_ns() == 0;
}
