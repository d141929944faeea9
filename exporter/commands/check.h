/* SPDX-License-Identifier: MIT */
#pragma once

#include "exporter/base/options.h"

/* --check: starts all that the flags select, prints how each part fared and stops again. Returns the exit status. */
int check_run(const struct options *options);
