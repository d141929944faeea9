/* SPDX-License-Identifier: MIT */
#pragma once

#include "exporter/loader/object.h"
#include "metrics/snapshot.h"

#define BY_TASK_MAX 16384

/* What --report.by pid and tid print. It is never served: ids would make series without end. */
#define BY_TASK_FAMILY "report_task_wait_seconds"

/* Adds a histogram with the labels id and comm for each task that has waited. */
void by_task_collect(const struct probes *probes, struct snapshot *snapshot);
