/* SPDX-License-Identifier: MIT */
/* Reads fields from the text of /proc/PID/stat. */
#pragma once

#include <stdint.h>
#include <stdlib.h>
#include <string.h>

/* Fields of /proc/PID/stat, numbered as in proc(5). */
enum proc_stat_field {
    PROC_STAT_STATE = 3,
    PROC_STAT_VSIZE = 23,
    PROC_STAT_RSS = 24,
    PROC_STAT_START_CODE = 26,
    PROC_STAT_END_CODE = 27,
    PROC_STAT_START_STACK = 28,
};

/*
 * Returns the text from that field on, or "" if it is missing. Counting starts at the last ')', because the second
 * field is the task's name in parentheses, and the name may itself hold spaces and parentheses.
 */
static inline const char *proc_stat_text(const char *stat, enum proc_stat_field field)
{
    const char *at = strrchr(stat, ')');

    for (int number = 2; at && number < (int)field; number++)
        at = strchr(at + 1, ' ');
    return at ? at + 1 : "";
}

static inline uint64_t proc_stat_number(const char *stat, enum proc_stat_field field)
{
    return strtoull(proc_stat_text(stat, field), NULL, 10);
}
