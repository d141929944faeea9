/* SPDX-License-Identifier: MIT */
#include "exporter/base/options.h"

void options_target(const struct options *options, size_t number, struct target_spec *ret)
{
    bool timed = number < options->functions.n;
    struct error checked_already;

    target_spec_parse(timed ? options->functions.items[number] : options->counts.items[number - options->functions.n],
                      timed, ret, &checked_already);
}
