/* SPDX-License-Identifier: MIT */
#include "exporter/base/log.h"
#include "exporter/commands/command_line.h"
#include "exporter/registry/selection.h"
#include "tests/unit/unit.h"

/* Splits at spaces. The options point into the words, which last until the next call. */
static int parse(const char *line, struct options *options, struct error *error)
{
    static char words[1024];
    char *argv[32] = {words}, *rest;
    int argc = 1;

    snprintf(words, sizeof(words), "%s", line);
    for (char *word = strtok_r(words, " ", &rest); word; word = strtok_r(NULL, " ", &rest))
        argv[argc++] = word;
    return command_line_parse(argc, argv, options, error);
}

TEST(defaults)
{
    struct options options;
    struct error error;

    assert_int_equal(parse("", &options, &error), 0);
    assert_int_equal(options.listen_addresses.n, 1);
    assert_string_equal(options.listen_addresses.items[0], ":10435");
    assert_string_equal(options.telemetry_path, "/metrics");
    assert_int_equal(options.log_level, LOG_LEVEL_INFO);
}

TEST(both_spellings)
{
    struct options options;
    struct error error;

    assert_int_equal(parse("--web.listen-address [::1]:1 --web.listen-address=localhost:2 --log.level warn "
                           "--no-collector.softirq --bpf.stats --report 1m2.5s250us",
                           &options, &error),
                     0);
    assert_int_equal(options.listen_addresses.n, 2);
    assert_string_equal(options.listen_addresses.items[1], "localhost:2");
    assert_int_equal(options.log_level, LOG_LEVEL_WARN);
    assert_int_equal(options.collectors[collector_type_index("softirq")], COLLECTOR_FLAG_OFF);
    assert_true(options.bpf_stats);
    assert_int_equal(options.report_ns, 62500250000);
}

TEST(lists_and_targets)
{
    static const uint32_t cpus[] = {0, 1, 2, 3, 8, 9};
    struct options options;
    struct target_spec spec;
    struct error error;

    assert_int_equal(
        parse("--filter.cpu=0-3,8 --filter.cpu=2,9 --filter.cgroup=/a,b,/c --count=x=sched/y --function=/a=b/c:d@V",
              &options, &error),
        0);
    assert_int_equal(options.filter_cpus.n, ARRAY_SIZE(cpus));
    assert_memory_equal(options.filter_cpus.ids, cpus, sizeof(cpus));
    assert_string_equal(options.filter_cgroups.items[0], "/a,b");
    assert_string_equal(options.filter_cgroups.items[1], "/c");

    options_target(&options, 0, &spec);
    assert_string_equal(spec.label, "/a=b/c:d@V");
    assert_string_equal(spec.scope, "/a=b/c");
    assert_string_equal(spec.name, "d@V");
    options_target(&options, 1, &spec);
    assert_int_equal(spec.kind, TARGET_TRACEPOINT);
    assert_string_equal(spec.label, "x");
}

TEST(mistakes_name_their_fix)
{
    static const char *const cases[][2] = {
        {"--web.listen-adress=:1", "did you mean --web.listen-address?"},
        {"--web.listen", "did you mean --web.listen-address?"},
        {"-version", "did you mean --version?"},
        {"--no-collector.softirqs", "did you mean --no-collector.softirq?"},
        {"--zzzzzzzz", "see --help"},
        {"metrics", "only flags"},
        {"--log.level", "needs a value"},
        {"--log.level --check", "needs a value"},
        {"--log.level=loud", "debug|info|warn|error"},
        {"--log.level=info --log.level=warn", "twice"},
        {"--check=maybe", "no value"},
        {"--collector.sched --no-collector.sched", "both on and off"},
        {"--web.listen-address=10435", "HOST:PORT"},
        {"--web.listen-address=:65536", "HOST:PORT"},
        {"--web.listen-address=::1:80", "[IPV6]:PORT"},
        {"--web.telemetry-path=metrics", "such as /metrics"},
        {"--web.telemetry-path=/-/ready", "reserved"},
        {"--sched.max-threads=-1", "whole number"},
        {"--sched.max-threads=99999999999999999999", "whole number"},
        {"--function=a --count=a", "own LABEL="},
        {"--function==a", "[LABEL=]PATH:SYMBOL"},
        {"--function=/bin/sh:", "[LABEL=]PATH:SYMBOL"},
        {"--function=/bin/sh:a::b", "mangled"},
        {"--count=/bin/sh:main", "GROUP/EVENT"},
        {"--function=a --no-collector.function", "need collector function"},
        {"--filter.cpu=3-1", "list such as"},
        {"--filter.cpu=1,", "list such as"},
        {"--filter.pid=0", "list such as"},
        {"--filter.pid=1-5000", "at most 4096"},
        {"--filter.cgroup=nginx", "such as /system.slice"},
        {"--report=5", "such as 1.5s"},
        {"--report=1e3s", "such as 1.5s"},
        {"--report=99999999999999h", "such as 1.5s"},
        {"--report.by=pid", "add --report"},
        {"--path.procfs=/dev/null", "directory"},
    };

    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        struct options options;
        struct error error;

        assert_int_equal(parse(cases[i][0], &options, &error), -EINVAL);
        assert_contains(error.text, cases[i][1]);
    }
}

RUN_TESTS(CASE(defaults), CASE(both_spellings), CASE(lists_and_targets), CASE(mistakes_name_their_fix))
