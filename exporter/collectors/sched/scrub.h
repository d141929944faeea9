/* SPDX-License-Identifier: MIT */
/* Removes slots from the kernel's records of what ran, so that their past is not blamed on their next holders. */
#pragma once

#include "exporter/loader/object.h"

/* `by_slot` has `n_slots` entries. What ran under those slots counts as SLOT_OTHER from now on. */
void scrub_slots(const struct object *object, const bool *by_slot, size_t n_slots);
