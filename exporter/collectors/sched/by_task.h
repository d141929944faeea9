/* SPDX-License-Identifier: MIT */
#pragma once

#include "metrics/snapshot.h"

#define BY_TASK_MAX 16384

/*
 * Adds a histogram with the labels id and comm for each task that has waited. Only --report.by reads it. It is never
 * served, because ids would make new series without end.
 */
void by_task_collect(int map_fd, struct snapshot *snapshot);
