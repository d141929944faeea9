/* SPDX-License-Identifier: MIT */
#include "exporter/commands/help.h"

#include "exporter/commands/flags.h"
#include "exporter/registry/selection.h"

static const char *describe_default(const struct collector_type *type)
{
    if (type->is_asked_for && !type->on_by_default)
        return "on once its flags are given";
    if (type->is_available)
        return "on where the kernel has it";
    return type->on_by_default ? "on" : "off";
}

void help_print(FILE *out)
{
    fputs("Usage: sched_exporter [FLAG]...\n"
          "Serves the kernel's scheduling latency to Prometheus: who waited for a CPU, how long, and because of whom.\n"
          "\nFlags, written --flag=value or --flag value:\n",
          out);
    for (const struct flag *flag = flags; flag->name; flag++) {
        fprintf(out, "  --%s%s%s\n        %s", flag->name, flag->placeholder ? "=" : "",
                flag->placeholder ? flag->placeholder : "", flag->help);
        if (flag->preset)
            fprintf(out, " (default: %s)", flag->preset);
        fputs(flag->repeatable ? ". Repeatable.\n" : ".\n", out);
    }

    fputs("\nCollectors, switched off by --no-collector.NAME:\n", out);
    for (size_t i = 0; i < n_collector_types; i++)
        fprintf(out, "  --collector.%s\n        %s (default: %s).\n", collector_types[i]->name,
                collector_types[i]->help, describe_default(collector_types[i]));
}
