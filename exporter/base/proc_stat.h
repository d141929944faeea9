/* SPDX-License-Identifier: MIT */
/* Reads numbers from the text of /proc/PID/stat. */
#pragma once

#include <stdlib.h>
#include <string.h>

/* Fields of /proc/PID/stat, numbered as in proc(5). */
enum proc_stat_field {
    PROC_STAT_VSIZE = 23,
    PROC_STAT_RSS = 24,
};

/*
 * Returns 0 for a missing field. Counting starts at the last ')', because the second field is the task's name in
 * parentheses, and the name may itself hold spaces and parentheses.
 */
static inline long long proc_stat_field(const char *stat, enum proc_stat_field field)
{
    const char *at = strrchr(stat, ')');

    for (int number = 2; at && number < (int)field; number++)
        at = strchr(at + 1, ' ');
    return at ? strtoll(at, NULL, 10) : 0;
}
