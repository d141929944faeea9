/* SPDX-License-Identifier: MIT */
#pragma once

#include "exporter/collectors/function/targets.h"

/* Why the probe of a target that was attached no longer sees any call, or NULL while it works. */
const char *target_find_lapse(const struct options *options, const struct target *target);
