/* SPDX-License-Identifier: MIT */
/* Turns the symbols of C++ and Rust functions into the names that their source has, through libiberty. */
#pragma once

#include <stddef.h>

#define DEMANGLED_LEN 1024

/*
 * Replaces each allocated string that is a mangled name, leaving out parameter types. Others stay as they are, and may
 * be NULL. It waits for a child process, so do not call it under a lock.
 */
void demangle_names(char **names, size_t n);
