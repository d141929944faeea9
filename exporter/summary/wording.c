/* SPDX-License-Identifier: MIT */
#include "exporter/summary/wording.h"

#include "exporter/base/util.h"

void wording_begin(struct finding *finding, const char *what)
{
    const struct verdict *verdict = &finding->verdict;

    terms_put_title(&finding->headline, verdict->victim);
    buf_printf(&finding->headline, " %s", what);
    terms_put_title(&finding->text, verdict->victim);
    buf_printf(&finding->text, " lost %.0f%% of its runnable time", 100 * verdict->share);
}

const char *wording_command(const struct activity *cgroup)
{
    return cgroup->threads[0].name ?: cgroup->command;
}

void wording_put_culprit(struct buf *out, const struct activity *cgroup, const char *command)
{
    terms_put_title(out, cgroup);
    if (command)
        buf_printf(out, " (%s)", command);
}

const char *wording_separator(size_t index, size_t n)
{
    if (index == 0)
        return "";
    return index + 1 == n ? " and " : ", ";
}

bool finding_has_culprit(const struct finding *finding, const char *name)
{
    for (size_t i = 0; i < FINDING_CULPRITS_MAX && finding->culprits[i]; i++)
        if (streq(finding->culprits[i], name))
            return true;
    return false;
}

void finding_add_culprit(struct finding *finding, const char *name)
{
    for (size_t i = 0; i < FINDING_CULPRITS_MAX && !finding_has_culprit(finding, name); i++)
        finding->culprits[i] = finding->culprits[i] ?: name;
}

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
