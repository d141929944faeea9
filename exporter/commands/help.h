/* SPDX-License-Identifier: MIT */
#pragma once

#include <stdio.h>

/* Prints --help, from the tables of flags and collectors. */
void help_print(FILE *out);
