/* SPDX-License-Identifier: MIT */
#include "exporter/collectors/function/targets.h"

#include <bpf/btf.h>
#include <linux/capability.h>

#include "exporter/base/file.h"
#include "exporter/base/util.h"
#include "exporter/symbols/kallsyms.h"

#define ENOTSUPP 524 /* the kernel's own, which leaks */

struct kernel_search {
    struct probe_table *table;
    struct match *matches;
    uint64_t line;
};

static void offer_kernel_symbol(void *context, const struct kernel_symbol *symbol)
{
    struct kernel_search *search = context;

    if (streq(symbol->name, "arch_rethook_trampoline") || streq(symbol->name, "__kretprobe_trampoline") ||
        streq(symbol->name, "kretprobe_trampoline"))
        search->table->return_trampoline = symbol->address;

    search->line++; /* addresses may be hidden, so this tells symbols apart */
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

static int resolve_kernel_functions(struct probe_table *table, const char *procfs, struct error *error)
{
    AUTO_FREE struct match *matches = calloc(table->n, sizeof(*matches));
    struct kernel_search search = {.table = table, .matches = matches};
    bool any = false, any_unknown = false;

    if (!matches)
        return error_no_memory(error);
    for (size_t i = 0; i < table->n; i++) {
        if (table->probes[i].spec.kind == PROBE_KERNEL_FUNCTION) {
            matches[i].nearest.typed = table->probes[i].spec.name;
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
            match_choose(&matches[i], "the kernel", &table->probes[i].symbol, &table->probes[i].error);
    return 0;
}

int probe_table_resolve(struct probe_table *table, const struct options *options, struct error *error)
{
    size_t n = options->functions.n + options->counts.n;

    if (n == 0)
        return error_set(error, -EINVAL, "there is nothing to probe; add --function or --count");
    table->probes = calloc(n, sizeof(*table->probes));
    if (!table->probes)
        return error_no_memory(error);

    while (table->n < n) {
        struct probe *probe = &table->probes[table->n];

        probe->file.fd = -1;
        options_probe(options, table->n++, &probe->spec);
        if (probe->spec.kind == PROBE_USER_FUNCTION)
            user_target_find(options, &probe->spec, &probe->file, &probe->error);
    }
    return resolve_kernel_functions(table, options->procfs, error);
}

static const char *describe_refusal(int code)
{
    switch (-code) {
    case 0:
        return "not tried";
    case ENODEV:
        return "not in this kernel";
    case ENOTSUPP:
        return "not supported";
    case ENOENT:
        return "cannot name this function";
    case EINVAL:
        return "the kernel does not let this function be probed";
    default:
        return strerror(-code);
    }
}

static const char *perf_privilege_fix(const char *otherwise)
{
    return kernel_has_capability(CAP_SYS_ADMIN) ? otherwise : "run as root, or add CAP_SYS_ADMIN";
}

static int attach_kernel_function(struct probe *probe, const struct attachment *attachment)
{
    enum function_method method = (enum function_method)attachment->collector->options->function_method;
    int by_fentry = 0, by_kprobe = 0;

    if (method != METHOD_KPROBE) {
        probe->status->method = "fentry";
        by_fentry = attach_fentry(attachment, probe->symbol.name, probe->symbol.module);
        if (by_fentry == 0)
            return 0;
    }
    if (method != METHOD_FENTRY) {
        probe->status->method = "kprobe";
        by_kprobe = attach_kprobe(attachment, probe->symbol.name, probe->symbol.module);
        if (by_kprobe == 0)
            return 0;
    }

    const char *fix = by_kprobe == -ENODEV ? "use a kernel that allows fentry or has CONFIG_KPROBE_EVENTS"
                                           : perf_privilege_fix("probe a caller or a callee instead");
    return error_set(&probe->error, -EOPNOTSUPP, "cannot probe %.200s by fentry (%s) or by kprobe (%s); %s",
                     probe->symbol.name, describe_refusal(by_fentry), describe_refusal(by_kprobe), fix);
}

static int attach_user_function(struct probe *probe, const struct attachment *attachment)
{
    /* Only the probed process then pays for the traps. With several events, each would see every return. */
    int r = attach_uprobe(attachment, &probe->file, filter_only_pid(attachment->collector->options));

    probe->status->method = "uprobe";
    if (r < 0)
        return error_set(
            &probe->error, r, "cannot put a uprobe on %.200s (%s); %s", probe->spec.name, describe_refusal(r),
            r == -ENODEV ? "use a kernel with CONFIG_UPROBE_EVENTS" : perf_privilege_fix("probe another function"));
    return 0;
}

static int refuse_tracepoint(struct probe *probe, const struct kernel *kernel, bool has_tracefs)
{
    struct suggestions nearest = {.typed = probe->spec.name};

    if (!has_tracefs && streq(probe->spec.scope, "syscalls"))
        return error_set(&probe->error, -ENOENT,
                         "system call events need tracefs; mount it at %s/kernel/tracing, and have CAP_DAC_READ_SEARCH",
                         kernel->sysfs);
    for (__u32 id = 1; id < btf__type_cnt(kernel->btf); id++) {
        const char *type = btf__name_by_offset(kernel->btf, btf__type_by_id(kernel->btf, id)->name_off);
        const char *name = type ? skip_prefix(type, "btf_trace_") : NULL;

        if (name)
            suggestions_offer(&nearest, name);
    }
    if (nearest.n > 0 && !streq(nearest.names[0], probe->spec.name))
        return error_set(&probe->error, -ENOENT, "no tracepoint %.100s/%.200s; the nearest event is %s",
                         probe->spec.scope, probe->spec.name, nearest.names[0]);
    return error_set(&probe->error, -ENOENT,
                     "no tracepoint %.100s/%.200s; find its group in %s/kernel/tracing/available_events",
                     probe->spec.scope, probe->spec.name, kernel->sysfs);
}

/* An event's name alone finds a raw tracepoint. Only tracefs knows the groups, and the events of system calls. */
static int attach_tracepoint(struct probe *probe, const struct attachment *attachment)
{
    const char *sysfs = attachment->kernel->sysfs;
    AUTO_BUF id = {0};
    bool has_tracefs = file_read(&id, "%s/kernel/tracing/events/header_page", sysfs) == 0;

    probe->status->method = "tracepoint";
    if (has_tracefs &&
        file_read(&id, "%s/kernel/tracing/events/%s/%s/id", sysfs, probe->spec.scope, probe->spec.name) < 0)
        return refuse_tracepoint(probe, attachment->kernel, true);

    int r = attach_raw_tracepoint(attachment, probe->spec.name);
    if (r == -ENOENT && !has_tracefs)
        return refuse_tracepoint(probe, attachment->kernel, false);
    if (r == -ENOENT)
        r = attach_trace_event(attachment, strtoull(id.data, NULL, 10));
    return r < 0 ? kernel_explain(attachment->kernel, r, "attach to the tracepoint", &probe->error) : 0;
}

static bool is_same_target(const struct probe *a, const struct probe *b)
{
    if (!a->spec.timed || !b->spec.timed || a->spec.kind != b->spec.kind || a->error.text[0] || b->error.text[0])
        return false;
    if (a->spec.kind == PROBE_KERNEL_FUNCTION)
        return a->symbol.place == b->symbol.place;
    return a->file.status.st_dev == b->file.status.st_dev && a->file.status.st_ino == b->file.status.st_ino &&
           a->file.offset == b->file.offset;
}

int probe_table_attach(struct probe_table *table, struct collector *collector, const struct kernel *kernel)
{
    static int (*const attach[])(struct probe *, const struct attachment *) = {
        [PROBE_KERNEL_FUNCTION] = attach_kernel_function,
        [PROBE_USER_FUNCTION] = attach_user_function,
        [PROBE_TRACEPOINT] = attach_tracepoint,
    };
    int r = 0;

    for (unsigned i = 0; i < table->n; i++) {
        struct probe *probe = &table->probes[i];
        const struct attachment attachment = {collector, kernel, i, probe->spec.timed};

        /* Their returns would come in the order of their entries, which no real calls do. */
        for (const struct probe *earlier = table->probes; earlier < probe; earlier++)
            if (is_same_target(earlier, probe))
                (void)error_set(&probe->error, -EINVAL, "%.300s and %.300s are one function; keep one of them",
                                earlier->spec.label, probe->spec.label);
        probe->status = health_add_probe(&collector->health, probe->spec.label, "none");
        probe->status->attached = !probe->error.text[0] && attach[probe->spec.kind](probe, &attachment) == 0;
        if (probe->status->attached)
            continue;
        probe->status->problem = probe->error.text;
        if (r == 0)
            r = error_set(&collector->error, -EIO, "%s", probe->error.text);
    }
    return r;
}

void probe_table_free(struct probe_table *table)
{
    for (size_t i = 0; i < table->n; i++)
        close_pointer(&table->probes[i].file.fd);
    free(table->probes);
    *table = (struct probe_table){0};
}
