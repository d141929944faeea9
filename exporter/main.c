/* SPDX-License-Identifier: MIT */
#include <malloc.h>

#include "config.h"
#include "exporter/base/log.h"
#include "exporter/base/log_queue.h"
#include "exporter/base/log_relay.h"
#include "exporter/base/offload.h"
#include "exporter/base/util.h"
#include "exporter/cgroup/aliases.h"
#include "exporter/commands/check.h"
#include "exporter/commands/command_line.h"
#include "exporter/commands/help.h"
#include "exporter/commands/report/report.h"
#include "exporter/commands/serve.h"
#include "exporter/commands/startup.h"
#include "exporter/loader/linger.h"
#include "exporter/loader/privileges.h"
#include "revision.h"

#define EXIT_USAGE 2

/* By default glibc gives each thread its own heap, and each would stay as large as its largest scrape. */
static void keep_heap_small(void)
{
    mallopt(M_ARENA_MAX, 1);
    mallopt(M_MMAP_THRESHOLD, 128 << 10);
}

struct configuration {
    const struct options *options;
    struct error *error;
    struct web *web;
};

static int read_configuration(void *context)
{
    struct configuration *files = context;
    struct account account;
    int r = privileges_find_account(files->options->user, &account, files->error);

    if (r >= 0)
        r = aliases_check(files->options->cgroup_aliases, files->error);
    return r < 0 ? r : web_open(files->options->web_config, &files->web, files->error);
}

static int run(const struct options *options)
{
    struct error error;
    struct configuration files = {options, &error};
    int status = EXIT_SUCCESS;

    log_relay_start(options->check || options->report_ns > 0);
    if (!options->check && startup_begin(&error) < 0) {
        log_error("cannot start", "err", error.text);
        return EXIT_FAILURE;
    }
    if (offload_run(read_configuration, &files) < 0) {
        log_error("bad configuration", "err", error.text);
        return EXIT_USAGE;
    }
    if (options->check) {
        status = check_run(options);
    } else if ((options->report_ns > 0 ? report_run(options, &error) : serve_run(options, files.web, &error)) < 0) {
        log_error(options->report_ns > 0 ? "cannot make the report" : "cannot start", "err", error.text);
        status = EXIT_FAILURE;
    }
    web_close(files.web);
    return status;
}

static int parse_and_run(int argc, char **argv)
{
    struct options options;
    struct error error;

    if (command_line_parse(argc, argv, &options, &error) < 0) {
        log_error("bad command line", "err", error.text);
        return EXIT_USAGE;
    }
    log_configure((enum log_level)options.log_level, (enum log_format)options.log_format);
    keep_heap_small();

    if (options.help) {
        help_print(stdout);
        return EXIT_SUCCESS;
    }
    if (options.version) {
        puts("sched_exporter " VERSION " (revision " REVISION ")");
        return EXIT_SUCCESS;
    }
    return run(&options);
}

int main(int argc, char **argv)
{
    int status = parse_and_run(argc, argv);

    fflush(stdout);
    log_queue_flush();
    log_relay_end();
    linger_with_files();
    return status;
}
