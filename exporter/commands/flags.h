/* SPDX-License-Identifier: MIT */
/* The table of command-line flags, from which both the parser and --help work. */
#pragma once

#include "exporter/commands/flag_values.h"

/* Ends with a flag that has no name. */
extern const struct flag flags[];
