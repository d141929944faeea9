/* SPDX-License-Identifier: MIT */
#include "exporter/registry/selection.h"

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

bool selection_is_named(const struct options *options, const char *name)
{
    int index = collector_type_index(name);

    return index >= 0 && options->collectors[index] == COLLECTOR_FLAG_ON;
}

bool selection_is_implied(const struct options *options, size_t index)
{
    const struct collector_type *type = collector_types[index];

    for (size_t other = 0; other < n_collector_types; other++)
        if (collector_types[other]->needs & type->provides && selection_is_required(options, other))
            return true;
    return type->is_asked_for && type->is_asked_for(options);
}

bool selection_is_required(const struct options *options, size_t index)
{
    return options->collectors[index] == COLLECTOR_FLAG_ON || selection_is_implied(options, index);
}

bool selection_includes(const struct options *options, size_t index)
{
    const struct collector_type *type = collector_types[index];

    if (selection_is_required(options, index))
        return true;
    return options->collectors[index] == COLLECTOR_FLAG_ABSENT && type->on_by_default &&
           !options->disable_default_collectors && (!type->is_available || type->is_available(options));
}

void selection_list_capabilities(const struct options *options, struct capability_list *ret)
{
    ret->n = 0;
    if (options->bpf_stats)
        capability_list_add(ret, CAP_SYS_ADMIN, "--bpf.stats", "to switch the statistics on", CAPABILITY_AT_START);
    for (size_t i = 0; i < n_collector_types; i++)
        if (collector_types[i]->list_capabilities && selection_includes(options, i))
            collector_types[i]->list_capabilities(options, ret);
}
