/* SPDX-License-Identifier: MIT */
/* The --check command, which says what works on this kernel. */
#pragma once

#include "exporter/base/options.h"

/* Starts all that the flags select, prints how each part fared, and stops again. Returns the exit status. */
int check_run(const struct options *options);
