/* SPDX-License-Identifier: MIT */
#include "exporter/symbols/kallsyms.h"

#include <errno.h>
#include <limits.h>

#include "exporter/base/util.h"

/* ADDRESS TYPE NAME, then for a module a tab and [MODULE]. */
static bool parse_function(char *line, struct kernel_symbol *ret)
{
    char *at;
    uint64_t address = strtoull(line, &at, 16);

    if (at == line || at[0] != ' ' || at[1] == '\0' || !strchr("tTwW", at[1]) || at[2] != ' ')
        return false;

    char *name = at + 3, *end = name + strcspn(name, "\t \n"), *module = NULL;
    if (*end != '\0' && end[1] == '[') {
        module = end + 2;
        module[strcspn(module, "]\n")] = '\0';
    }
    *end = '\0';
    *ret = (struct kernel_symbol){address, name, module};
    /* The padding before each function has a symbol of its own. */
    return *name != '\0' && !skip_prefix(name, "__pfx_") && !skip_prefix(name, "__cfi_");
}

void kallsyms_visit_stream(FILE *stream, kernel_symbol_visitor *visit, void *context)
{
    struct kernel_symbol symbol;
    char line[1024]; /* a symbol's name is at most 512 bytes long */

    rewind(stream);
    while (fgets(line, sizeof(line), stream))
        if (parse_function(line, &symbol))
            visit(context, &symbol);
}

FILE *kallsyms_open(const char *procfs)
{
    char path[PATH_MAX];

    snprintf(path, sizeof(path), "%s/kallsyms", procfs);
    return fopen(path, "re");
}

int kallsyms_visit(const char *procfs, kernel_symbol_visitor *visit, void *context)
{
    FILE *stream = kallsyms_open(procfs);

    if (!stream)
        return -errno;
    kallsyms_visit_stream(stream, visit, context);
    fclose(stream);
    return 0;
}
