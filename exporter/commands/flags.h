/* SPDX-License-Identifier: MIT */
#pragma once

#include "exporter/commands/flag_values.h"

/* Ends with a flag that has no name. */
extern const struct flag flags[];
