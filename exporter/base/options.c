/* SPDX-License-Identifier: MIT */
#include "exporter/base/options.h"

void options_probe(const struct options *options, size_t number, struct probe_spec *ret)
{
    bool timed = number < options->functions.n;
    struct error checked_already;

    probe_spec_parse(timed ? options->functions.items[number] : options->counts.items[number - options->functions.n],
                     timed, ret, &checked_already);
}
