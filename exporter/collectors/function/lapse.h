/* SPDX-License-Identifier: MIT */
/* Notices a probe that has lapsed: it is still attached, but to code that will not run again. */
#pragma once

#include "exporter/collectors/function/targets.h"

/* Returns why a target's probe no longer sees any call, or NULL while it works. */
const char *target_find_lapse(const struct options *options, const struct target *target);
