/* SPDX-License-Identifier: MIT */
/* This does not use getopt_long, which accepts abbreviations that would then have to keep working for ever. */
#include "exporter/commands/command_line.h"

#include "exporter/base/suggest.h"
#include "exporter/base/util.h"
#include "exporter/commands/flags.h"
#include "exporter/registry/selection.h"

#define FLAGS_MAX 64

struct parser {
    char *const *next, *const *end;
    struct options options;
    bool seen[FLAGS_MAX];
};

static int store(struct parser *parser, const struct flag *flag, const char *value, struct error *error)
{
    struct error fix;

    if (flag->store(flag, value, (char *)&parser->options + flag->offset, &fix) < 0)
        return error_set(error, -EINVAL, "bad value '%.200s' for --%s; %.400s", value, flag->name, fix.text);
    return 0;
}

static int take_flag(struct parser *parser, const struct flag *flag, const char *value, struct error *error)
{
    if (flag->placeholder && !value) {
        if (parser->next == parser->end || skip_prefix(*parser->next, "--"))
            return error_set(error, -EINVAL, "--%s needs a value; write --%s=%s", flag->name, flag->name,
                             flag->placeholder);
        value = *parser->next++;
    }
    if (flag->placeholder && !flag->repeatable && parser->seen[flag - flags])
        return error_set(error, -EINVAL, "--%s is given twice; keep one", flag->name);
    parser->seen[flag - flags] = true;
    return store(parser, flag, value, error);
}

/* Returns 1 if `name` switches a collector, and 0 if it is something else. */
static int take_collector(struct parser *parser, const char *name, const char *value, struct error *error)
{
    const char *off = skip_prefix(name, "no-collector.");
    const char *collector = off ? off : skip_prefix(name, "collector.");
    int index = collector ? collector_type_index(collector) : -1;
    enum collector_flag collector_flag = off ? COLLECTOR_FLAG_OFF : COLLECTOR_FLAG_ON;

    if (index < 0)
        return 0;
    if (value)
        return error_set(error, -EINVAL, "--%s takes no value; write --collector.%s or --no-collector.%s", name,
                         collector, collector);
    if (parser->options.collectors[index] != COLLECTOR_FLAG_ABSENT &&
        parser->options.collectors[index] != collector_flag)
        return error_set(error, -EINVAL, "collector %s is switched both on and off; keep one of the flags", collector);
    parser->options.collectors[index] = collector_flag;
    return 1;
}

static int refuse_unknown(const char *argument, const char *name, struct error *error)
{
    struct suggestions nearest = {.typed = name};

    for (const struct flag *flag = flags; flag->name; flag++)
        suggestions_offer(&nearest, flag->name);
    for (size_t i = 0; i < n_collector_types; i++) {
        char off[64];

        snprintf(off, sizeof(off), "no-collector.%s", collector_types[i]->name);
        suggestions_offer(&nearest, off + strlen("no-"));
        suggestions_offer(&nearest, off);
    }
    if (nearest.n > 0)
        return error_set(error, -EINVAL, "unknown flag %.200s; did you mean --%s?", argument, nearest.names[0]);
    return error_set(error, -EINVAL, "unknown flag %.200s; see --help", argument);
}

static int take_argument(struct parser *parser, struct error *error)
{
    const char *argument = *parser->next++;
    char name[SUGGESTION_LEN];

    if (streq(argument, "-h"))
        argument = "--help";
    if (argument[0] != '-')
        return error_set(error, -EINVAL, "unexpected argument '%.200s'; there are only flags, see --help", argument);

    size_t dashes = strspn(argument, "-");
    const char *equals = strchr(argument, '=');
    const char *value = equals ? equals + 1 : NULL;
    snprintf(name, sizeof(name), "%.*s", (int)strcspn(argument + dashes, "="), argument + dashes);
    if (dashes != 2)
        return refuse_unknown(argument, name, error);

    for (const struct flag *flag = flags; flag->name; flag++)
        if (streq(flag->name, name))
            return take_flag(parser, flag, value, error);
    int r = take_collector(parser, name, value, error);
    return r != 0 ? r : refuse_unknown(argument, name, error);
}

static int check_targets(const struct options *options, struct error *error)
{
    size_t n = options->functions.n + options->counts.n;
    struct target_spec one, other;

    if (n > TARGETS_MAX)
        return error_set(error, -EINVAL,
                         "%zu targets are too many; give --function and --count at most %d times in all", n,
                         TARGETS_MAX);
    for (size_t i = 0; i < n; i++) {
        options_target(options, i, &one);
        for (size_t j = 0; j < i; j++) {
            options_target(options, j, &other);
            if (streq(one.label, other.label))
                return error_set(error, -EINVAL, "two targets are called '%s'; give each its own LABEL=", one.label);
        }
    }
    return 0;
}

static int check_collectors(const struct options *options, struct error *error)
{
    for (size_t i = 0; i < n_collector_types; i++)
        if (options->collectors[i] == COLLECTOR_FLAG_OFF && selection_is_implied(options, i))
            return error_set(error, -EINVAL, "other flags need collector %s; drop them, or --no-collector.%s",
                             collector_types[i]->name, collector_types[i]->name);
    return 0;
}

static int check_profile(const struct options *options, struct error *error)
{
    if (options->report_format < REPORT_PPROF)
        return 0;
    if (!selection_is_named(options, "stacks"))
        return error_set(error, -EINVAL,
                         "that --report.format is a profile, which needs its collector; add --collector.stacks");
    if (options->report_by != REPORT_BY_CGROUP || options->report_count != 1)
        return error_set(error, -EINVAL, "a profile has no use for --report.by or --report.count; leave them out");
    return 0;
}

int command_line_parse(int argc, char *const *argv, struct options *ret, struct error *error)
{
    struct parser parser = {.next = argv + 1, .end = argv + argc};

    while (parser.next < parser.end)
        if (take_argument(&parser, error) < 0)
            return -EINVAL;
    if (parser.options.systemd_socket && parser.options.listen_addresses.n > 0)
        return error_set(error, -EINVAL,
                         "--web.systemd-socket leaves no use for --web.listen-address; keep one of them");
    for (const struct flag *flag = flags; flag->name; flag++)
        if (flag->preset && !parser.seen[flag - flags] && store(&parser, flag, flag->preset, error) < 0)
            return -EINVAL;
    if (parser.options.report_ns == 0 &&
        (parser.options.report_by != 0 || parser.options.report_format != 0 || parser.options.report_count != 1))
        return error_set(error, -EINVAL,
                         "--report.format, --report.by and --report.count need a report; add --report=5s");
    if (parser.options.stacks_user && !selection_is_named(&parser.options, "stacks"))
        return error_set(error, -EINVAL, "--stacks.user needs its collector; add --collector.stacks");
    if (check_profile(&parser.options, error) < 0 || check_targets(&parser.options, error) < 0 ||
        check_collectors(&parser.options, error) < 0)
        return -EINVAL;
    *ret = parser.options;
    return 0;
}
