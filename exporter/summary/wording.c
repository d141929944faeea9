/* SPDX-License-Identifier: MIT */
#include "exporter/summary/wording.h"

void wording_begin(struct finding *finding, const char *what)
{
    const struct verdict *verdict = &finding->verdict;

    title_put(&finding->headline, verdict->victim);
    buf_printf(&finding->headline, " %s", what);
    title_put(&finding->text, verdict->victim);
    buf_printf(&finding->text, " lost %.0f%% of its runnable time", 100 * verdict->share);
}

const char *wording_command(const struct activity *cgroup)
{
    return cgroup->threads[0].name ?: cgroup->command;
}

void wording_put_culprit(struct buf *out, const struct activity *cgroup, const char *command)
{
    title_put(out, cgroup);
    if (command)
        buf_printf(out, " (%s)", command);
}

const char *wording_separator(size_t index, size_t n)
{
    if (index == 0)
        return "";
    return index + 1 == n ? " and " : ", ";
}
