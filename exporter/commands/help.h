/* SPDX-License-Identifier: MIT */
/* The --help text. */
#pragma once

#include <stdio.h>

/* The text is made from the tables of flags and of collectors. */
void help_print(FILE *out);
