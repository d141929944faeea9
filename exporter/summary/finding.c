/* SPDX-License-Identifier: MIT */
#include "exporter/summary/finding.h"

#include "exporter/base/util.h"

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
