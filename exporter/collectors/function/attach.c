/* SPDX-License-Identifier: MIT */
#include "exporter/collectors/function/attach.h"

#include <bpf/btf.h>

#include "exporter/base/file.h"
#include "exporter/base/util.h"
#include "exporter/collectors/function/programs.h"

#define ENOTSUPP 524 /* internal to the kernel, but some system calls return it */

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
    return capability_is_held(CAP_SYS_ADMIN) ? otherwise : "run as root, or add CAP_SYS_ADMIN";
}

static int attach_kernel_function(struct target *target, const struct attachment *attachment)
{
    enum function_method method = (enum function_method)attachment->collector->options->function_method;
    int by_fentry = 0, by_kprobe = 0;

    if (method != METHOD_KPROBE) {
        target->status->method = "fentry";
        by_fentry = attach_fentry(attachment, target->symbol.name, target->symbol.module);
        if (by_fentry == 0)
            return 0;
    }
    if (method != METHOD_FENTRY) {
        target->status->method = "kprobe";
        by_kprobe = attach_kprobe(attachment, target->symbol.name, target->symbol.module);
        if (by_kprobe == 0)
            return 0;
    }

    const char *fix = by_kprobe == -ENODEV ? "use a kernel that allows fentry or has CONFIG_KPROBE_EVENTS"
                                           : perf_privilege_fix("probe a caller or a callee instead");
    return error_set(&target->error, -EOPNOTSUPP, "cannot probe %.200s by fentry (%s) or by kprobe (%s); %s",
                     target->symbol.name, describe_refusal(by_fentry), describe_refusal(by_kprobe), fix);
}

static int attach_user_function(struct target *target, const struct attachment *attachment)
{
    /*
     * With exactly one --filter.pid, attach to that process alone, so that no other pays for the traps. That does not
     * extend to several pids, because with one perf event per process each event would see every return.
     */
    int r = attach_uprobe(attachment, &target->file, filter_only_pid(attachment->collector->options));

    target->status->method = "uprobe";
    if (r < 0)
        return error_set(
            &target->error, r, "cannot put a uprobe on %.200s (%s); %s", target->spec.name, describe_refusal(r),
            r == -ENODEV ? "use a kernel with CONFIG_UPROBE_EVENTS" : perf_privilege_fix("probe another function"));
    return 0;
}

static int refuse_tracepoint(struct target *target, const struct kernel *kernel, bool has_tracefs)
{
    struct suggestions nearest = {.typed = target->spec.name};

    if (!has_tracefs && streq(target->spec.scope, "syscalls"))
        return error_set(&target->error, -ENOENT,
                         "system call events need tracefs; mount it at %s/kernel/tracing, and have CAP_DAC_READ_SEARCH",
                         kernel->sysfs);
    for (__u32 id = 1; id < btf__type_cnt(kernel->btf); id++) {
        const char *type = btf__name_by_offset(kernel->btf, btf__type_by_id(kernel->btf, id)->name_off);
        const char *name = type ? skip_prefix(type, "btf_trace_") : NULL;

        if (name)
            suggestions_offer(&nearest, name);
    }
    if (nearest.n > 0 && !streq(nearest.names[0], target->spec.name))
        return error_set(&target->error, -ENOENT, "no tracepoint %.100s/%.200s; the nearest event is %s",
                         target->spec.scope, target->spec.name, nearest.names[0]);
    return error_set(&target->error, -ENOENT,
                     "no tracepoint %.100s/%.200s; find its group in %s/kernel/tracing/available_events",
                     target->spec.scope, target->spec.name, kernel->sysfs);
}

/*
 * A raw tracepoint is attached by the event's name alone. Checking its group needs tracefs, and so do the events of
 * system calls, which are not raw tracepoints.
 */
static int attach_tracepoint(struct target *target, const struct attachment *attachment)
{
    const char *sysfs = attachment->kernel->sysfs;
    AUTO_BUF id = {0};
    bool has_tracefs = file_read(&id, "%s/kernel/tracing/events/header_page", sysfs) == 0;

    target->status->method = "tracepoint";
    if (has_tracefs &&
        file_read(&id, "%s/kernel/tracing/events/%s/%s/id", sysfs, target->spec.scope, target->spec.name) < 0)
        return refuse_tracepoint(target, attachment->kernel, true);

    int r = attach_raw_tracepoint(attachment, target->spec.name);
    if (r == -ENOENT && !has_tracefs)
        return refuse_tracepoint(target, attachment->kernel, false);
    if (r == -ENOENT)
        r = attach_trace_event(attachment, strtoull(id.data, NULL, 10));
    return r < 0 ? kernel_explain(attachment->kernel, r, "attach to the tracepoint", &target->error) : 0;
}

static bool is_same_target(const struct target *a, const struct target *b)
{
    if (!a->spec.timed || !b->spec.timed || a->spec.kind != b->spec.kind || a->error.text[0] || b->error.text[0])
        return false;
    if (a->spec.kind == TARGET_KERNEL_FUNCTION)
        return a->symbol.position == b->symbol.position;
    return a->file.binary.status.st_dev == b->file.binary.status.st_dev &&
           a->file.binary.status.st_ino == b->file.binary.status.st_ino && a->file.offset == b->file.offset;
}

int target_table_attach(struct target_table *table, struct collector *collector, const struct kernel *kernel)
{
    static int (*const attach[])(struct target *, const struct attachment *) = {
        [TARGET_KERNEL_FUNCTION] = attach_kernel_function,
        [TARGET_USER_FUNCTION] = attach_user_function,
        [TARGET_TRACEPOINT] = attach_tracepoint,
    };
    int r = 0;

    for (unsigned i = 0; i < table->n; i++) {
        struct target *target = &table->targets[i];
        const struct attachment attachment = {collector, collector->object.bpf, kernel, i, target->spec.timed};

        /*
         * Two probes on one function would report their returns in the same order as their entries. The BPF programs
         * expect the reverse order, as with nested calls.
         */
        for (const struct target *earlier = table->targets; earlier < target; earlier++)
            if (is_same_target(earlier, target))
                (void)error_set(&target->error, -EINVAL, "%.300s and %.300s are one function; keep one of them",
                                earlier->spec.label, target->spec.label);
        target->status = health_add_probe(&collector->health, target->spec.label, "none");
        target->status->attached = !target->error.text[0] && attach[target->spec.kind](target, &attachment) == 0;
        if (target->status->attached)
            continue;
        target->status->problem = target->error.text;
        if (r == 0)
            r = error_set(&collector->error, -EIO, "%s", target->error.text);
    }
    return r;
}
