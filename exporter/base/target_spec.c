/* SPDX-License-Identifier: MIT */
#include "exporter/base/target_spec.h"

#include "exporter/base/util.h"

static bool is_plain_name(const char *name)
{
    return *name && name[strspn(name, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_.-$@")] == '\0';
}

int target_spec_parse(const char *text, bool timed, struct target_spec *ret, struct error *error)
{
    struct target_spec spec = {.kind = TARGET_KERNEL_FUNCTION, .timed = timed};
    size_t label_len = strcspn(text, "=/"); /* an = after a / belongs to the path */
    bool labelled = text[label_len] == '=';
    const char *target = labelled ? text + label_len + 1 : text;
    const char *separator = strrchr(target, timed ? ':' : '/');

    if (strlen(text) >= sizeof(spec.label))
        return error_set(error, -EINVAL, "give at most %zu bytes", sizeof(spec.label) - 1);
    if (strstr(target, "::"))
        return error_set(error, -EINVAL, "give the mangled name, as nm prints it");
    snprintf(spec.label, sizeof(spec.label), "%.*s", (int)(labelled ? label_len : strlen(text)), text);
    snprintf(spec.name, sizeof(spec.name), "%s", separator ? separator + 1 : target);
    if (separator) {
        spec.kind = timed ? TARGET_USER_FUNCTION : TARGET_TRACEPOINT;
        snprintf(spec.scope, sizeof(spec.scope), "%.*s", (int)(separator - target), target);
    }

    if (!spec.label[0] || !is_plain_name(spec.name) || separator == target ||
        (spec.kind == TARGET_TRACEPOINT && !is_plain_name(spec.scope)))
        return error_set(error, -EINVAL, "give [LABEL=]NAME or [LABEL=]%s", timed ? "PATH:SYMBOL" : "GROUP/EVENT");
    *ret = spec;
    return 0;
}
