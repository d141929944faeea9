/* SPDX-License-Identifier: MIT */
#include "exporter/loader/collector.h"

#include "config.h"
#include "exporter/base/util.h"

#define DECLARE(name) extern const struct collector_type name##_collector;
#define ADDRESS(name) &name##_collector,

FOR_EACH_COLLECTOR(DECLARE)

const struct collector_type *const collector_types[] = {FOR_EACH_COLLECTOR(ADDRESS)};
const size_t n_collector_types = ARRAY_SIZE(collector_types);

_Static_assert(ARRAY_SIZE(collector_types) <= COLLECTORS_MAX, "a set of collectors is a 32-bit mask");

int collector_type_index(const char *name)
{
    for (size_t i = 0; i < n_collector_types; i++)
        if (streq(collector_types[i]->name, name))
            return (int)i;
    return -1;
}

bool collector_is_named(const struct options *options, const char *name)
{
    int index = collector_type_index(name);

    return index >= 0 && options->collectors[index] == WISH_ON;
}
