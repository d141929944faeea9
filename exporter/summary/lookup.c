/* SPDX-License-Identifier: MIT */
#include "exporter/summary/lookup.h"

#include "exporter/cgroup/layout.h"

bool activity_is_within(const struct activity *cgroup, const char *top, size_t len)
{
    return cgroup->path && cgroup_is_within(cgroup->path, top, len);
}

uint64_t window_oncpu_within(const struct window *window, const char *path, size_t len)
{
    uint64_t us = 0;

    FOR_EACH_ACTIVITY (one, window, SUBJECT_CGROUP)
        us += activity_is_within(one, path, len) ? one->figures.oncpu_us : 0;
    return us;
}

const struct activity *window_longest(const struct window *window, enum subject subject)
{
    const struct activity *longest = NULL;

    FOR_EACH_ACTIVITY (one, window, subject)
        if (!longest || one->figures.total_us > longest->figures.total_us)
            longest = one;
    return longest;
}
