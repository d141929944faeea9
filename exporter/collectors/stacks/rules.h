/* SPDX-License-Identifier: MIT */
/* Turns a file's .eh_frame into the rules that the probe follows, through libdw. */
#pragma once

#include "bpf/abi/unwind.h"
#include "exporter/symbols/elf_file.h"

/* Set `max`, and leave room for that many rules. What is there is usable even if the reading is killed halfway. */
struct rule_list {
    size_t n, max;
    __u32 end_offset; /* where the last rule ends */
    bool is_whole;
    struct rule rules[]; /* by offset */
};

/* A file without a table gives no rules. A hostile one can take any time and memory, so call this in a sandbox. */
void rules_read(const struct elf_file *file, struct rule_list *list);
