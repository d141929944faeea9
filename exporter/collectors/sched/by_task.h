/* SPDX-License-Identifier: MIT */
#pragma once

#include "exporter/base/options.h"
#include "metrics/snapshot.h"

#define BY_TASK_MAX 16384

/*
 * Adds a histogram of waits and the time on a CPU for each task, with the labels id and comm. By thread name, the name
 * is the id. Only --report.by reads these. They are never served, because ids would make new series without end.
 */
void by_task_collect(int map_fd, enum report_by by, struct snapshot *snapshot);
