/* SPDX-License-Identifier: MIT */
/* Removes slots from the kernel's records of what ran, so that their past is not blamed on their next holders. */
#pragma once

#include "exporter/collectors/sched/slot_rows.h"

/* `by_slot` has an entry for each slot. What ran under those slots counts as SLOT_OTHER from now on. */
void scrub_slots(const struct slot_rows *rows, const bool *by_slot);
