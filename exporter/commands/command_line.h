/* SPDX-License-Identifier: MIT */
/* Parses the command line into options, and checks that the flags go together. */
#pragma once

#include "exporter/base/options.h"

/* Returns 0, or -EINVAL for a bad command line. */
int command_line_parse(int argc, char *const *argv, struct options *ret, struct error *error);
