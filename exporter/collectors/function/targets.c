/* SPDX-License-Identifier: MIT */
#include "exporter/collectors/function/targets.h"

#include "exporter/base/util.h"
#include "exporter/symbols/kallsyms.h"

struct kernel_search {
    struct target_table *table;
    struct match *matches;
    uint64_t line;
};

static void offer_kernel_symbol(void *context, const struct kernel_symbol *symbol)
{
    struct kernel_search *search = context;

    if (streq(symbol->name, "arch_rethook_trampoline") || streq(symbol->name, "__kretprobe_trampoline") ||
        streq(symbol->name, "kretprobe_trampoline"))
        search->table->return_trampoline = symbol->address;

    search->line++; /* kallsyms may hide the addresses, so symbols are told apart by their line */
    for (size_t i = 0; i < search->table->n; i++) {
        struct match *match = &search->matches[i];
        struct candidate *candidate = match->nearest.typed ? match_offer(match, symbol->name, search->line) : NULL;

        if (candidate && symbol->module)
            snprintf(candidate->module, sizeof(candidate->module), "%s", symbol->module);
    }
}

static void suggest_kernel_symbol(void *context, const struct kernel_symbol *symbol)
{
    struct kernel_search *search = context;

    for (struct match *match = search->matches; match < search->matches + search->table->n; match++)
        if (match_is_unknown(match))
            suggestions_offer(&match->nearest, symbol->name);
}

static int resolve_kernel_functions(struct target_table *table, const char *procfs, struct error *error)
{
    AUTO_FREE struct match *matches = calloc(table->n, sizeof(*matches));
    struct kernel_search search = {.table = table, .matches = matches};
    bool any = false, any_unknown = false;

    if (!matches)
        return error_no_memory(error);
    for (size_t i = 0; i < table->n; i++) {
        if (table->targets[i].spec.kind == TARGET_KERNEL_FUNCTION) {
            matches[i].nearest.typed = table->targets[i].spec.name;
            any = true;
        }
    }

    int r = any ? kallsyms_visit(procfs, offer_kernel_symbol, &search) : 0;
    for (size_t i = 0; i < table->n; i++)
        any_unknown |= match_is_unknown(&matches[i]);
    if (r == 0 && any_unknown)
        r = kallsyms_visit(procfs, suggest_kernel_symbol, &search);
    if (r < 0)
        return error_set(error, r, "cannot read %s/kallsyms: %s; check --path.procfs", procfs, strerror(-r));

    for (size_t i = 0; i < table->n; i++)
        if (matches[i].nearest.typed)
            match_choose(&matches[i], "the kernel", &table->targets[i].symbol, &table->targets[i].error);
    return 0;
}

int target_table_resolve(struct target_table *table, const struct options *options, struct error *error)
{
    size_t n = options->functions.n + options->counts.n;

    if (n == 0)
        return error_set(error, -EINVAL, "there is nothing to probe; add --function or --count");
    table->targets = calloc(n, sizeof(*table->targets));
    if (!table->targets)
        return error_no_memory(error);

    while (table->n < n) {
        struct target *target = &table->targets[table->n];

        target->file.binary.fd = -1;
        options_target(options, table->n++, &target->spec);
        if (target->spec.kind == TARGET_USER_FUNCTION)
            user_target_find(options, &target->spec, &target->file, &target->error);
    }
    return resolve_kernel_functions(table, options->procfs, error);
}

void target_table_free(struct target_table *table)
{
    for (size_t i = 0; i < table->n; i++)
        close_pointer(&table->targets[i].file.binary.fd);
    free(table->targets);
    *table = (struct target_table){0};
}
