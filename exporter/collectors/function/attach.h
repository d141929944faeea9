/* SPDX-License-Identifier: MIT */
/* Chooses the method by which each target is probed, and explains the kernel's refusals. */
#pragma once

#include "exporter/collectors/function/targets.h"
#include "exporter/loader/collector.h"

/* Attaches to all the targets that it can, lists each in the collector's health, and fails if any of them failed. */
int target_table_attach(struct target_table *table, struct collector *collector, const struct kernel *kernel);
