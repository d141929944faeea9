/* SPDX-License-Identifier: MIT */
/* Turns a file's .eh_frame into the rules that the probe follows, through libdw. */
#pragma once

#include "bpf/abi/unwind.h"
#include "exporter/symbols/elf_file.h"
#include "metrics/buf.h"

/*
 * Appends struct rule, by offset. Returns -ENOENT for a file that has no table that can be read, and -E2BIG if it
 * stopped at `max` rules or at the deadline. The rules are usable even then.
 */
int rules_read(const struct elf_file *file, size_t max, uint64_t deadline_ns, struct buf *rules);
