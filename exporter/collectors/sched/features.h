/* SPDX-License-Identifier: MIT */
/* Decides how the sched object sees interrupts and steal on this kernel, and reports what it can see. */
#pragma once

#include "bpf/abi/sched.h"
#include "exporter/loader/collector.h"

struct sched_bpf;

/*
 * Call before the object loads, with the rest of its configuration set. Returns the feature steal_time, which the
 * caller switches on once the kernel has reported any steal.
 */
struct feature *features_configure(struct collector *collector, struct sched_bpf *bpf, const struct kernel *kernel);
